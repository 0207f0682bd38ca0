//! From a record's text to its ids.

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use tokenizers::{EncodeOptions, Token, Tokenizer};

pub struct Encoder {
    tokenizer: Tokenizer,
    options: EncodeOptions,
    end: Option<u32>,
}

/// The little of a `tokenizer.json` that the library does not show.
#[derive(Deserialize)]
struct Spec {
    model: Model,
}

#[derive(Deserialize)]
struct Model {
    dropout: Option<f64>,
}

impl Encoder {
    /// Takes the bytes of a `tokenizer.json`, and the token to put after each record.
    pub fn new(json: &[u8], end_token: Option<&str>) -> Result<Self> {
        const INVALID: &str = "the tokenizer is not a valid tokenizer.json";
        let spec: Spec = serde_json::from_slice(json).map_err(|it| anyhow!("{INVALID}: {it}"))?;
        ensure!(
            spec.model.dropout.unwrap_or(0.0) == 0.0,
            "the tokenizer has `dropout`, so replicas would get different ids; set it to null"
        );
        let tokenizer = tokenizers::from_bytes(json).map_err(|it| anyhow!("{INVALID}: {it}"))?;
        let id_of = |token| {
            tokenizer.token_to_id(token).ok_or_else(|| {
                anyhow!("the tokenizer has no token {token:?}; name another end token, or none")
            })
        };
        let end = end_token.map(id_of).transpose()?;
        // Many published files ask for both, which would cut records short or fill them out.
        let options = EncodeOptions::default().without_padding().without_truncation();
        Ok(Self { tokenizer, options, end })
    }

    pub fn encode(&self, text: &str) -> Result<Vec<i32>> {
        let mut tokens = Vec::with_capacity(text.len() / 2);
        self.tokenizer.encode_into(text, &self.options, &mut tokens).map_err(|it| anyhow!(it))?;
        tokens.extend(self.end.map(Token::from));
        // Neither loop can stop early, so the compiler vectorizes both.
        let largest = tokens.iter().fold(0, |largest, token| token.id().max(largest));
        ensure!(i32::try_from(largest).is_ok(), "the token {largest} does not fit an int32");
        Ok(tokens.into_iter().map(|token| token.id() as i32).collect())
    }
}
