//! Colours the source of a DAG file. It needs to be pleasant, not to be a parser.

use std::sync::LazyLock;

use regex::Regex;
use serde::Serialize;

static PYTHON: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?<comment>\#.*)
        | (?<string>(?s:""".*?"""|'''.*?''') | "(?:\\.|[^"\\\n])*" | '(?:\\.|[^'\\\n])*')
        | (?<decorator>^[\ \t]*@[\w.]+)
        | \b(?<literal>True|False|None|\d[\d_.]*)\b
        | \b(?<keyword>and|as|assert|async|await|break|class|continue|def|del|elif|else|except|finally|for|from
            |global|if|import|in|is|lambda|nonlocal|not|or|pass|raise|return|try|while|with|yield)\b"#,
    )
});

static YAML: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r#"(?<comment>(?:^|\ )\#.*)
        | (?<string>"(?:\\.|[^"\\\n])*" | \B'[^'\n]*')
        | ^[\ -]*(?<decorator>[\w.-]+):
        | \ (?<literal>true|false|null|\d[\d.]*)$"#,
    )
});

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?mx){text}")).expect("a valid pattern")
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Piece<'a> {
    class: Option<&'static str>,
    text: &'a str,
}

/// The pieces of each line.
pub fn lines<'a>(file: &str, source: &'a str) -> Vec<Vec<Piece<'a>>> {
    let source = source.trim_end();
    let language: &'static Regex =
        if file.ends_with(".yaml") || file.ends_with(".yml") { &YAML } else { &PYTHON };
    let mut lines = vec![Vec::new()];
    let mut add = |class, text: &'a str| {
        for (index, text) in text.split('\n').enumerate() {
            if index > 0 {
                lines.push(Vec::new());
            }
            let line = lines.last_mut().expect("there is a first line");
            line.extend((!text.is_empty()).then(|| Piece { class, text: text.trim_end_matches('\r') }));
        }
    };
    let mut done = 0;
    for captures in language.captures_iter(source) {
        let named = |class| Some((class, captures.name(class)?));
        if let Some((class, found)) = language.capture_names().flatten().find_map(named) {
            add(None, &source[done..found.start()]);
            add(Some(class), found.as_str());
            done = found.end();
        }
    }
    add(None, &source[done..]);
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_string_over_many_lines_hides_what_looks_like_code() {
        let lines = lines("dags/x.py", "x = '''a\r\n# if'''  # done\r\n");
        let piece = |class, text| Piece { class, text };
        assert_eq!(lines[0], [piece(None, "x = "), piece(Some("string"), "'''a")]);
        assert_eq!(
            lines[1],
            [piece(Some("string"), "# if'''"), piece(None, "  "), piece(Some("comment"), "# done")]
        );
    }

    #[test]
    fn no_text_is_lost() {
        let source = "dag:\n  - retries: 2\n    note: \"it's\" # é";
        let join = |line: Vec<Piece>| line.iter().map(|piece| piece.text).collect::<String>();
        assert_eq!(lines("x.yaml", source).into_iter().map(join).collect::<Vec<_>>().join("\n"), source);
    }
}
