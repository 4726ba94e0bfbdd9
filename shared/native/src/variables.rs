//! Puts the environment's values in place of `$NAME` and `${NAME}`, as dag-factory does.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use leeward_engine::vault::masking::is_secret_name;
use regex::{Captures, Regex};

use crate::Workplace;
use crate::template::{is_template, pattern};

static NAME: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$(?:([A-Za-z0-9_]+)|\{([^}]*)\})"));

fn name_in<'a>(found: &Captures<'a>) -> &'a str {
    found.get(1).or(found.get(2)).map_or("", |name| name.as_str())
}

fn names_in(text: &str) -> impl Iterator<Item = &str> {
    NAME.captures_iter(text).map(|found| name_in(&found))
}

impl Workplace {
    /// In a text that will be `rendered`, a value is written so that it comes out as it is.
    pub(crate) fn expand<'a>(&self, text: &'a str, rendered: bool) -> Cow<'a, str> {
        self.expand_where(text, rendered, |_, _| true)
    }

    /// For what is stored in a definition, where anyone can read it.
    pub(crate) fn expand_unless_secret<'a>(&self, text: &'a str) -> Cow<'a, str> {
        self.expand_where(text, false, |name, _| !is_secret_name(name) && !name.starts_with("AIRFLOW_CONN_"))
    }

    /// Only between single quotes. Elsewhere the shell does it, which keeps a value from being read as code.
    pub(crate) fn expand_in_command<'a>(&self, command: &'a str) -> Cow<'a, str> {
        // What ends the quotation or comment that is open, and the letter before.
        let (mut scanned, mut closer, mut before) = (0, None, '\n');
        self.expand_where(command, true, |_, at| {
            for letter in command[scanned..at].chars() {
                let is_escaped = before == '\\' && matches!(closer, None | Some('"'));
                match (letter, closer) {
                    _ if is_escaped => {}
                    ('\'' | '"', None) => closer = Some(letter),
                    ('#', None) if before.is_whitespace() => closer = Some('\n'),
                    _ if closer == Some(letter) => closer = None,
                    _ => {}
                }
                before = if is_escaped { '_' } else { letter };
            }
            scanned = at;
            closer == Some('\'')
        })
    }

    /// The variables that a text names, with their values.
    pub(crate) fn named_in<'a>(&self, text: &'a str) -> BTreeMap<&'a str, &str> {
        names_in(text).filter_map(|name| Some((name, self.environment.get(name)?.as_str()))).collect()
    }

    /// The names in capitals that [`Self::expand`] would leave. Others, such as `$5` and `$filter`, are plain text,
    /// and so is Lambda's `$LATEST`.
    pub(crate) fn unset_in<'a>(&self, text: &'a str) -> BTreeSet<&'a str> {
        let is_variable = |name: &str| {
            name.starts_with(char::is_uppercase) && name == name.to_uppercase() && name != "LATEST"
        };
        names_in(text).filter(|name| is_variable(name) && !self.environment.contains_key(*name)).collect()
    }

    /// `allowed` is given each name in turn, with where it stands.
    fn expand_where<'a>(
        &self,
        text: &'a str,
        rendered: bool,
        mut allowed: impl FnMut(&str, usize) -> bool,
    ) -> Cow<'a, str> {
        if !text.contains('$') {
            return text.into();
        }
        NAME.replace_all(text, |found: &Captures| {
            let (name, at) = (name_in(found), found.get_match().start());
            match self.environment.get(name).filter(|_| allowed(name, at)) {
                Some(value)
                    if rendered
                        && (is_template(value) || value.ends_with('{'))
                        && !is_in_tag(&text[..at]) =>
                {
                    value.replace('{', "{{ '{' }}")
                }
                value => value.map_or(&found[0], String::as_str).to_owned(),
            }
        })
    }
}

fn is_in_tag(before: &str) -> bool {
    before.rfind("{{").max(before.rfind("{%")) > before.rfind("}}").max(before.rfind("%}"))
}
