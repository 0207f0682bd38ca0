//! Run with `TRYBUILD=overwrite` to accept changed messages.

#[test]
fn what_cannot_be_exported_is_an_error_at_that_spot_that_says_what_to_do() {
    trybuild::TestCases::new().compile_fail("tests/refused/*.rs");
}
