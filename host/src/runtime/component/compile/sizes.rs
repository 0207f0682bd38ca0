//! Refusing beforehand what could cost the compiler too much, where it runs in this process.
//!
//! Cranelift keeps something for each value in each block that the value lives through. So the
//! measure of a function is its blocks times its values: its locals, and the deepest that its
//! operand stack is at the start of a block.

use alongside_protocol::{ErrorKind, Fault};
use wasmparser::{
    FuncValidator, FunctionBody, Operator, Parser, ValidPayload, Validator, ValidatorResources,
    WasmFeatures,
};

const MAX_FUNCTION_BYTES: u64 = 2 << 20;
const MAX_FUNCTION_COST: u64 = 4_000_000;
const MAX_TOTAL_COST: u64 = 200_000_000;
const MAX_FUNCTIONS: u64 = 250_000;

/// What is not valid passes, since the compiler then stops there and says why.
pub(super) fn check(bytes: &[u8]) -> Result<(), Fault> {
    let mut validator = Validator::new_with_features(WasmFeatures::all());
    let (mut total, mut functions) = (0_u64, 0);
    for payload in Parser::new(0).parse_all(bytes) {
        let (function, body) = match payload.and_then(|payload| validator.payload(&payload)) {
            Ok(ValidPayload::Func(function, body)) => (function, body),
            Ok(_) => continue,
            Err(_) => break,
        };
        within(body.range().len() as u64, MAX_FUNCTION_BYTES, "bytes in one function")?;
        // Functions are compiled side by side, so an invalid one does not spare the others.
        let cost = cost(function.into_validator(Default::default()), &body).unwrap_or(0);
        within(cost, MAX_FUNCTION_COST, "blocks times values in one function")?;
        (total, functions) = (total + cost, functions + 1);
        within(total, MAX_TOTAL_COST, "blocks times values in all functions")?;
        within(functions, MAX_FUNCTIONS, "functions")?;
    }
    Ok(())
}

fn cost(mut validator: FuncValidator<ValidatorResources>, body: &FunctionBody<'_>) -> Option<u64> {
    validator.read_locals(&mut body.get_binary_reader()).ok()?;
    let (mut blocks, mut deepest) = (1_u64, 0);
    for operator in body.get_operators_reader().ok()?.into_iter_with_offsets() {
        // The compiler works on an invalid function up to its mistake.
        let Ok((operator, offset)) = operator else { break };
        if validator.op(offset, &operator).is_err() {
            break;
        }
        if matches!(
            operator,
            Operator::Block { .. }
                | Operator::Loop { .. }
                | Operator::If { .. }
                | Operator::BrIf { .. }
                | Operator::TryTable { .. }
        ) {
            blocks += 1;
            deepest = deepest.max(validator.operand_stack_height());
        }
    }
    Some(blocks.saturating_mul(u64::from(validator.len_locals()) + u64::from(deepest)))
}

fn within(found: u64, limit: u64, what: &str) -> Result<(), Fault> {
    if found <= limit {
        return Ok(());
    }
    let message = format!(
        "the component has {found} {what}, over the limit of {limit} for a host that compiles in \
         its own process; compile it into the cache with `alongside inspect`, or use `alongside host`"
    );
    Err(Fault::new(ErrorKind::Limit, message))
}
