//! Hides known secrets in text, in JSON, and in output that arrives in pieces.

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{Arc, LazyLock};

use leeward_core::json::Json;
use leeward_engine::vault::masking::{MASK, mask_json};
use memchr::memmem;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use regex::bytes::Regex;
use serde_json::Value;

/// As in Airflow. Hiding anything shorter would shred the log, and show what the secret is.
const SHORTEST: usize = 5;
const RESERVED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

/// A callback's token, which is a JSON list in base64 and its signature. It is known by its form, since it can come
/// to a task by an XCom, a `conf` or a reply.
static TOKEN: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)Wy[IJ][\w-]+\.[0-9a-f]{64}").expect("a valid pattern"));
static TOKEN_CUT_SHORT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?-u)W(y([IJ][\w-]*(\.[0-9a-f]*)?)?)?$").expect("a valid pattern"));
const LONGEST_TOKEN: usize = 4096;

/// Cheap to clone.
#[derive(Clone, Default)]
pub struct Masks(Arc<BTreeSet<String>>);

impl Masks {
    /// Also hides the forms that it takes in JSON, in Python's `repr` and in a URL.
    pub fn add(&mut self, secret: &str) {
        let secret = secret.trim();
        if secret.chars().count() < SHORTEST
            || secret.eq_ignore_ascii_case("airflow")
            || self.0.contains(secret)
        {
            return;
        }
        let quoted = Value::from(secret).to_string();
        let in_json = &quoted[1..quoted.len() - 1];
        let in_repr = in_json.replace("\\\"", "\"");
        let in_url = utf8_percent_encode(secret, RESERVED_IN_URL).to_string();
        // Jinja's `urlencode` keeps a slash. A form has `+` for a space, and encoders differ on `~` and `*`.
        let (in_path, in_form) = (in_url.replace("%2F", "/"), in_url.replace("%20", "+"));
        let in_web_form = in_form.replace('~', "%7E").replace("%2A", "*");
        let forms = [secret.to_owned(), in_json.to_owned(), in_repr.replace('\'', "\\'"), in_repr];
        let forms = forms.into_iter().chain([in_url, in_path, in_form, in_web_form]);
        Arc::make_mut(&mut self.0).extend(forms);
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    pub fn merge(&mut self, other: &Self) {
        if !Arc::ptr_eq(&self.0, &other.0) && !other.0.is_subset(&self.0) {
            Arc::make_mut(&mut self.0).extend(other.0.iter().cloned());
        }
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&MaskedStream::default().push(self, text.as_bytes(), true)).into_owned()
    }

    /// Also hides whatever lies under a secret name.
    pub fn json(&self, json: &Json) -> Json {
        let Ok(mut value) = serde_json::from_str(&mask_json(json.text())) else {
            return Json::empty_object();
        };
        self.value(&mut value);
        // What needs no masking keeps every digit of its numbers.
        if json.read::<Value>().is_ok_and(|original| original == value) {
            json.clone()
        } else {
            Json::of(&value)
        }
    }

    fn value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.text(text),
            Value::Number(number) if self.0.contains(&number.to_string()) => *value = MASK.into(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.value(field)),
            _ => {}
        }
    }

    fn find(&self, bytes: &[u8]) -> Vec<Range<usize>> {
        let each = |secret: &String| {
            memmem::find_iter(bytes, secret).map(|at| at..at + secret.len()).collect::<Vec<_>>()
        };
        let tokens = TOKEN.find_iter(bytes).map(|token| token.range());
        let mut found: Vec<_> = self.0.iter().flat_map(each).chain(tokens).collect();
        found.sort_unstable_by_key(|range| range.start);
        found
    }

    /// Where the longest ending starts that could be the beginning of a secret.
    fn undecided_from(&self, bytes: &[u8]) -> usize {
        let start = |secret: &String| {
            let earliest = bytes.len().saturating_sub(secret.len() - 1);
            (earliest..bytes.len()).find(|&at| secret.as_bytes().starts_with(&bytes[at..]))
        };
        let token = TOKEN_CUT_SHORT.find_at(bytes, bytes.len().saturating_sub(LONGEST_TOKEN));
        self.0.iter().filter_map(start).chain(token.map(|token| token.start())).min().unwrap_or(bytes.len())
    }
}

/// Holds back just what might turn out to be a secret.
#[derive(Default)]
pub struct MaskedStream {
    held: Vec<u8>,
    /// How much of `held` belongs to a secret whose mask has been written.
    covered: usize,
}

impl MaskedStream {
    /// Gives what may now be shown.
    pub fn push(&mut self, masks: &Masks, bytes: &[u8], is_last: bool) -> Vec<u8> {
        self.held.extend_from_slice(bytes);
        let end = if is_last { self.held.len() } else { masks.undecided_from(&self.held) };
        let mut shown = Vec::with_capacity(end);
        let mut done = self.covered;
        for secret in masks.find(&self.held).into_iter().take_while(|secret| secret.start < end) {
            if secret.start >= done {
                shown.extend_from_slice(&self.held[done..secret.start]);
                shown.extend_from_slice(MASK.as_bytes());
            }
            done = done.max(secret.end);
        }
        shown.extend_from_slice(&self.held[done.min(end)..end]);
        self.covered = done.saturating_sub(end);
        self.held.drain(..end);
        shown
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masks(secrets: &[&str]) -> Masks {
        let mut masks = Masks::default();
        secrets.iter().for_each(|secret| masks.add(secret));
        masks
    }

    #[test]
    fn secrets_are_hidden_wherever_the_output_is_cut() {
        let masks = masks(&["hunter2", "ter2-more", "hunter2-and-longer", "abc"]);
        let token = format!("WyJhIiwiYiIsLTFd.{}", "0f".repeat(32));
        let output =
            format!("a hunter2 b hunter2-more c hunter2-and-longer /{token} WyJ.0 abc hunt").into_bytes();
        for size in 1..output.len() {
            let mut stream = MaskedStream::default();
            let mut shown: Vec<_> =
                output.chunks(size).flat_map(|piece| stream.push(&masks, piece, false)).collect();
            shown.extend(stream.push(&masks, b"", true));
            assert_eq!(
                String::from_utf8(shown).unwrap(),
                "a *** b *** c *** /*** WyJ.0 abc hunt",
                "pieces of {size}"
            );
        }
    }

    #[test]
    fn each_way_of_putting_a_secret_in_a_url_is_hidden() {
        let shown =
            masks(&["a b/c+~*"]).text("a%20b%2Fc%2B~%2A a%20b/c%2B~%2A a+b%2Fc%2B~%2A a+b%2Fc%2B%7E*");
        assert_eq!(shown, "*** *** *** ***");
    }

    #[test]
    fn escaped_forms_are_hidden_too() {
        let masks = masks(&["p@ss\"w\nrd"]);
        assert_eq!(masks.text(r#"p%40ss%22w%0Ard p@ss\"w\nrd p@ss"w\nrd"#), "*** *** ***");
        let fields = Json::parse(r#"{"command": "echo p@ss\"w\nrd", "env": {"API_KEY": "x"}}"#).unwrap();
        assert_eq!(masks.json(&fields).text(), r#"{"command":"echo ***","env":{"API_KEY":"***"}}"#);
    }
}
