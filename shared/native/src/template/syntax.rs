//! Parses templates with minijinja, having first refused those that would overflow its stack.

use std::borrow::Cow;

use minijinja::machinery::ast::Stmt;
use minijinja::machinery::{self, Token};

use super::fault::{Fault, Result, needs_python, wrong};

const DEEPEST: usize = 24;
/// Of operators in one tag: each makes the tree one deeper.
const LONGEST_CHAIN: usize = 250;

pub fn is_template(text: &str) -> bool {
    text.as_bytes().windows(2).any(|pair| matches!(pair, [b'{', b'{' | b'%' | b'#']))
}

/// Jinja2 makes every line ending a line feed.
pub fn normalize(text: &str) -> Cow<'_, str> {
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n").into() } else { text.into() }
}

/// `source` has been normalized.
pub fn parse(source: &str) -> Result<Stmt<'_>> {
    screen(source)?;
    machinery::parse(source, "", Default::default()).map_err(|error| {
        let place = error.line().filter(|_| source.trim_end().contains('\n'));
        let place = place.map_or(String::new(), |line| format!(" on its line {line}"));
        let hint =
            if source.contains("${#") { " (put Bash's ${#...} in {% raw %}...{% endraw %})" } else { "" };
        Fault::Wrong(format!(
            "the template is not valid{place}: {}{hint}",
            error.detail().unwrap_or("bad syntax")
        ))
    })
}

fn screen(source: &str) -> Result<()> {
    let (mut chain, mut brackets) = (0, 0usize);
    // For each open block, how many levels it has added.
    let mut blocks = Vec::new();
    let mut keyword = None;
    let mut opens_tag = false;
    for (token, span) in machinery::tokenize(source, false, Default::default()).map_while(Result::ok) {
        match token {
            Token::Ident(word) if opens_tag => keyword = Some(word),
            Token::Assign if keyword == Some("set") => keyword = None,
            Token::BlockEnd => match keyword.take() {
                Some("elif") => blocks.last_mut().into_iter().for_each(|levels| *levels += 1),
                Some(word) if word.starts_with("end") => drop(blocks.pop()),
                Some(
                    "if" | "for" | "with" | "set" | "macro" | "call" | "filter" | "block" | "autoescape",
                ) => {
                    blocks.push(1);
                }
                _ => {}
            },
            Token::VariableStart | Token::BlockStart => chain = 0,
            Token::ParenOpen | Token::BracketOpen | Token::BraceOpen => {
                (brackets, chain) = (brackets + 1, chain + 1)
            }
            Token::ParenClose | Token::BracketClose | Token::BraceClose => {
                brackets = brackets.saturating_sub(1)
            }
            Token::String(_) => {
                let literal =
                    source.get(span.start_offset as usize..span.end_offset as usize).unwrap_or_default();
                let unescaped = literal.replace("\\\\", "");
                if ["\\/", "\\a", "\\v", "\\U", "\\N", "\\\n"].iter().any(|escape| unescaped.contains(escape))
                {
                    needs_python!("an escape in {literal}");
                }
            }
            Token::Ident("not" | "and" | "or" | "if" | "is") => chain += 1,
            Token::Ident(_)
            | Token::Str(_)
            | Token::Int(_)
            | Token::Float(_)
            | Token::Comma
            | Token::Colon => {}
            _ => chain += 1,
        }
        opens_tag = matches!(token, Token::BlockStart);
        if brackets + blocks.len() > DEEPEST
            || chain > LONGEST_CHAIN
            || blocks.iter().sum::<usize>() > 2 * DEEPEST
        {
            wrong!("the template is nested too deeply");
        }
    }
    Ok(())
}
