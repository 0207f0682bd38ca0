//! The syntax of `NAME(ARGS)`, and errors that point into it.

use std::fmt::Display;
use std::ops::Range;

use alongside::{Error, Result};
use wasm_wave::ast::Node;
use wasm_wave::lex::{Lexer, Token};
use wasm_wave::parser::{Parser, ParserError, ParserErrorKind};

use crate::console::escape;
use crate::status::bad_input;

/// How much of a long call an error quotes on each side of the fault, and of the fault itself.
const QUOTED_CHARS: usize = 40;

pub(super) struct Invocation<'a> {
    pub(super) text: &'a str,
    pub(super) arguments: Vec<Node>,
}

/// The name in `NAME(ARGS)`, however malformed the rest is.
pub(super) fn name_in(text: &str) -> &str {
    text.split('(').next().unwrap_or(text).trim()
}

impl<'a> Invocation<'a> {
    /// The name is kept from the WAVE parser, which knows neither other case styles nor `.`.
    pub(super) fn parse(text: &'a str) -> Result<Self> {
        let mut call = Self { text, arguments: Vec::new() };
        let open = text.find('(').unwrap_or(text.len());
        if open == text.len() || call.name().is_empty() {
            let help = "write a name and its arguments, such as 'add(1)' or 'mean()'";
            return Err(call.error(open..open, "expected NAME(ARGS)", Some(help)));
        }
        let mut lexer = Lexer::new(text);
        lexer.bump(open);
        // WAVE has no empty tuple.
        if !lexer.clone().eq([Ok(Token::ParenOpen), Ok(Token::ParenClose)]) {
            let mut parser = Parser::with_lexer(lexer);
            let arguments = parser.parse_raw_value().and_then(|tuple| {
                parser.finish()?;
                Ok(tuple.node().as_tuple()?.cloned().collect())
            });
            call.arguments = arguments.map_err(|error| call.syntax_error(&error))?;
        }
        Ok(call)
    }

    pub(super) fn name(&self) -> &'a str {
        name_in(self.text).trim_start_matches('%')
    }

    pub(super) fn syntax_error(&self, error: &ParserError) -> Error {
        let help = match error.kind() {
            ParserErrorKind::UnexpectedEnd => Some("close every bracket"),
            ParserErrorKind::InvalidToken | ParserErrorKind::UnexpectedToken => Some(
                "strings and file names go in double quotes, fields and cases are in kebab-case, \
                 and commas separate values",
            ),
            _ => None,
        };
        self.error(error.span(), format_args!("malformed arguments: {}", error.kind()), help)
    }

    /// An error that quotes the call, with `span` underlined.
    pub(super) fn error(
        &self,
        span: Range<usize>,
        what: impl Display,
        help: Option<&str>,
    ) -> Error {
        let start = self.text.floor_char_boundary(span.start);
        let end = self.text.ceil_char_boundary(span.end).max(start);
        let shorten = |text| alongside_protocol::printable(text, QUOTED_CHARS);
        let before = match self.text[..start].char_indices().nth_back(QUOTED_CHARS) {
            Some((cut, _)) => format!("…{}", escape(&self.text[cut..start])),
            None => escape(&self.text[..start]),
        };
        let (fault, after) = (shorten(&self.text[start..end]), shorten(&self.text[end..]));
        let margin = " ".repeat(before.chars().count());
        let underline = "^".repeat(fault.chars().count().max(1));
        let help = help.map(|help| format!("\n  help: {help}")).unwrap_or_default();
        let what = escape(&what.to_string());
        bad_input(format!("{what}\n  {before}{fault}{after}\n  {margin}{underline}{help}"))
    }
}
