//! From a record's text to its ids.

use anyhow::{Result, anyhow, ensure};
use tokenizers::{ModelWrapper, Tokenizer};

pub struct Encoder {
    tokenizer: Tokenizer,
    end: Option<u32>,
}

impl Encoder {
    /// Takes the bytes of a `tokenizer.json`, and the token to put after each record.
    pub fn new(json: &[u8], end_token: Option<&str>) -> Result<Self> {
        let mut tokenizer = Tokenizer::from_bytes(json)
            .map_err(|error| anyhow!("the tokenizer is not a valid tokenizer.json: {error}"))?;
        // Many published files ask for both, which would cut records short or fill them out.
        tokenizer.with_padding(None).with_truncation(None).map_err(|error| anyhow!(error))?;
        if let ModelWrapper::BPE(model) = tokenizer.get_model() {
            ensure!(
                model.dropout.unwrap_or(0.0) == 0.0,
                "the tokenizer has `dropout`, so replicas would get different ids; set it to null"
            );
        }
        let id_of = |token| {
            tokenizer.token_to_id(token).ok_or_else(|| {
                anyhow!("the tokenizer has no token {token:?}; name another end token, or none")
            })
        };
        let end = end_token.map(id_of).transpose()?;
        Ok(Self { tokenizer, end })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<i32>> {
        let encoding = self.tokenizer.encode_fast(text, true).map_err(|error| anyhow!(error))?;
        encoding.get_ids().iter().chain(&self.end).map(|&id| Ok(id.try_into()?)).collect()
    }
}
