//! Which values count as secret, and how they are hidden.

use serde_json::Value;

pub const MASK: &str = "***";

/// A name that contains one of these is secret. They cover the names that Airflow hides.
const SECRET_WORDS: &str = "access_key api_key apikey auth_header authorization bearer connection_string \
    credentials dsn keyfile_dict passphrase passwd password private_key proxies proxy secret service_account \
    service_key token webhook_url";

/// Whether a Variable, or a field of a JSON value, is secret by its name.
pub fn is_secret_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let words: Vec<_> =
        name.split(|letter: char| !letter.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    let name = words.join("_");
    SECRET_WORDS.split(' ').any(|word| name.contains(word))
}

/// Visits each string and number that lies, at any depth, under a secret name.
fn each_secret(value: &mut Value, is_secret: bool, visit: &mut impl FnMut(&mut Value)) {
    match value {
        Value::Object(fields) => {
            for (name, value) in fields {
                each_secret(value, is_secret || is_secret_name(name), visit);
            }
        }
        Value::Array(items) => items.iter_mut().for_each(|item| each_secret(item, is_secret, visit)),
        Value::String(_) | Value::Number(_) if is_secret => visit(value),
        _ => {}
    }
}

/// The strings in `value` that a log must not show, given that it is called `name`.
pub fn secrets_in(name: &str, value: &Value) -> Vec<String> {
    let mut secrets = Vec::new();
    each_secret(&mut value.clone(), is_secret_name(name), &mut |secret| {
        secrets.extend(secret.as_str().filter(|text| !text.is_empty()).map(str::to_owned));
    });
    secrets
}

/// The texts in a Variable that a log must not show.
pub fn variable_secrets(key: &str, text: &str) -> Vec<String> {
    let mut secrets = serde_json::from_str(text).map(|value| secrets_in(key, &value)).unwrap_or_default();
    if is_secret_name(key) && !text.is_empty() {
        secrets.push(text.to_owned());
    }
    secrets
}

/// A Variable's value, fit to show.
pub fn mask_variable(key: &str, text: &str) -> String {
    if is_secret_name(key) { MASK.to_owned() } else { mask_json(text) }
}

/// Hides what lies under secret names. Text with nothing to hide comes back as it was.
pub fn mask_json(text: &str) -> String {
    let mut value: Value = serde_json::from_str(text).unwrap_or_default();
    let mut changed = false;
    each_secret(&mut value, false, &mut |secret| {
        *secret = MASK.into();
        changed = true;
    });
    if changed { python_json(&value) } else { text.to_owned() }
}

/// Puts back what was hidden, so that saving a value as it was shown loses no secret.
pub fn unmask(edited: &str, stored: &str) -> String {
    fn restore(edited: &mut Value, stored: &Value) {
        match edited {
            Value::Object(fields) => {
                fields.iter_mut().for_each(|(name, value)| restore(value, &stored[name]))
            }
            Value::Array(items) => {
                items.iter_mut().enumerate().for_each(|(at, item)| restore(item, &stored[at]))
            }
            _ if edited == MASK && !stored.is_null() => edited.clone_from(stored),
            _ => {}
        }
    }
    if edited == MASK || edited == mask_json(stored) {
        return stored.to_owned();
    }
    match (serde_json::from_str(edited), serde_json::from_str(stored)) {
        (Ok(mut value), Ok(stored)) if edited.contains(MASK) => {
            restore(&mut value, &stored);
            python_json(&value)
        }
        _ => edited.to_owned(),
    }
}

/// JSON with a space after each comma and colon, as Airflow stores it.
pub fn python_json(value: &Value) -> String {
    match value {
        Value::Array(items) => format!("[{}]", items.iter().map(python_json).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let field =
                |(name, value): (&String, _)| format!("{}: {}", Value::from(&**name), python_json(value));
            format!("{{{}}}", fields.iter().map(field).collect::<Vec<_>>().join(", "))
        }
        _ => value.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_are_matched_whatever_their_case_and_separators() {
        assert!(["DB_PASSWORD", "X-Api-Key", "my private key"].into_iter().all(is_secret_name));
        assert!(!["region", "key", "author"].into_iter().any(is_secret_name));
    }

    #[test]
    fn an_edit_of_a_masked_value_keeps_its_secrets() {
        let stored = r#"{"a": {"tokens": ["x", 1234]}, "b": 1}"#;
        let shown = mask_variable("settings", stored);
        assert_eq!(shown, r#"{"a": {"tokens": ["***", "***"]}, "b": 1}"#);
        assert_eq!(unmask(&shown.replace('1', "2"), stored), r#"{"a": {"tokens": ["x", 1234]}, "b": 2}"#);
        assert_eq!(unmask(&mask_variable("secret", "x"), "x"), "x");
        assert_eq!(variable_secrets("settings", stored), ["x"]);
    }
}
