//! How to reach an outside system, and Airflow's two ways of writing that down: a URI and JSON.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::form_urlencoded;

use super::masking::{MASK, mask_json, python_json, secrets_in};

/// The query key that carries a whole `extra` when it is not a flat set of strings.
const WHOLE_EXTRA: &str = "__extra__";
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// It has no `Debug`, so that it cannot end up in a log.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Connection {
    pub conn_id: String,
    pub conn_type: Option<String>,
    pub description: Option<String>,
    pub host: Option<String>,
    pub port: Option<i64>,
    pub login: Option<String>,
    pub password: Option<String>,
    pub schema: Option<String>,
    /// The text of a JSON object.
    pub extra: Option<String>,
}

/// Never quotes the text that was refused, which may hold a password.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("Connection '{conn_id}' is invalid: {problem}")]
pub struct ConnectionError {
    pub conn_id: String,
    pub problem: String,
}

fn invalid(conn_id: &str, problem: impl Into<String>) -> ConnectionError {
    ConnectionError { conn_id: conn_id.to_owned(), problem: problem.into() }
}

impl Connection {
    /// Reads either form, as `AIRFLOW_CONN_*` and secrets back ends hold it.
    pub fn parse(conn_id: &str, text: &str) -> Result<Self, ConnectionError> {
        let text = text.trim();
        if text.starts_with('{') { Self::from_json(conn_id, text) } else { Self::from_uri(conn_id, text) }
    }

    /// Reads `type://[protocol://][login[:password]@]host[:port][/schema][?key=value]`.
    pub fn from_uri(conn_id: &str, uri: &str) -> Result<Self, ConnectionError> {
        let (scheme, rest) =
            split_scheme(uri).or_else(|| Some(("", uri.strip_prefix("//")?))).ok_or_else(|| {
                invalid(conn_id, "it is neither JSON nor a URI like type://login:password@host")
            })?;
        let rest = rest.split('#').next().unwrap_or_default();
        let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
        let (protocol, rest) = split_scheme(rest).map_or((None, rest), |(name, rest)| (Some(name), rest));
        if rest.contains("://") {
            return Err(invalid(
                conn_id,
                "a protocol goes straight after the type, as in type://https://host",
            ));
        }
        let (authority, schema) = rest.split_once('/').unwrap_or((rest, ""));
        let (user, address) = authority.rsplit_once('@').map_or((None, authority), |(u, a)| (Some(u), a));
        let (host, port) = match address.strip_prefix('[').and_then(|inside| inside.split_once(']')) {
            Some((host, after)) => (host, after.trim_start_matches(':')),
            None => address.split_once(':').unwrap_or((address, "")),
        };
        let port =
            Some(port).filter(|port| !port.is_empty()).map(str::parse::<u16>).transpose().map_err(|_| {
                invalid(conn_id, "the port is not a number up to 65535; percent-encode / ? # in a password")
            })?;
        let connection = Self {
            conn_id: conn_id.to_owned(),
            conn_type: Some(normal_type(&scheme.to_lowercase())),
            description: None,
            host: Some(read_host(protocol, host)),
            port: port.map(i64::from),
            login: user.and_then(|user| user.split(':').next()).map(decode),
            password: user.and_then(|user| user.split_once(':')).map(|(_, password)| decode(password)),
            schema: Some(decode(schema)),
            extra: (!query.is_empty()).then(|| extra_of_query(query)),
        };
        connection.checked()
    }

    /// Reads an object of fields, or one that has a `uri`. `extra` may be an object or its text.
    pub fn from_json(conn_id: &str, text: &str) -> Result<Self, ConnectionError> {
        let fields: Map<String, Value> = serde_json::from_str(text).map_err(|error| {
            invalid(
                conn_id,
                format!("it is not a JSON object (line {}, column {})", error.line(), error.column()),
            )
        })?;
        let mut connection = match fields.get("uri").and_then(Value::as_str) {
            Some(uri) => Self::from_uri(conn_id, uri)?,
            None => Self { conn_id: conn_id.to_owned(), ..Self::default() },
        };
        for (name, value) in fields.into_iter().filter(|(_, value)| !value.is_null()) {
            let text = value.as_str().map_or_else(|| python_json(&value), str::to_owned);
            match name.as_str() {
                "conn_type" => connection.conn_type = Some(normal_type(&text)),
                "description" => connection.description = Some(text),
                "host" => connection.host = Some(text),
                "login" => connection.login = Some(text),
                "password" => connection.password = Some(text),
                "schema" => connection.schema = Some(text),
                "extra" | "extra_dejson" => connection.extra = Some(text).filter(|text| !text.is_empty()),
                "port" if text.is_empty() => {}
                "port" => {
                    let port =
                        text.trim().parse().map_err(|_| invalid(conn_id, "port is not a whole number"))?;
                    connection.port = Some(port);
                }
                "uri" | "conn_id" | "team_name" => {}
                _ => return Err(invalid(conn_id, format!("'{name}' is not a field; put it under 'extra'"))),
            }
        }
        connection.checked()
    }

    /// Refuses an `extra` that is not a JSON object.
    pub fn checked(self) -> Result<Self, ConnectionError> {
        match self.extra.as_deref() {
            Some(extra) if !extra.is_empty() && serde_json::from_str::<Map<_, _>>(extra).is_err() => {
                Err(invalid(&self.conn_id, "extra is not a JSON object"))
            }
            _ => Ok(self),
        }
    }

    pub fn extra_fields(&self) -> Map<String, Value> {
        self.extra.as_deref().and_then(|extra| serde_json::from_str(extra).ok()).unwrap_or_default()
    }

    /// What `from_uri` reads back, password included.
    pub fn to_uri(&self) -> String {
        let encode = |text: &str| utf8_percent_encode(text, RESERVED).to_string();
        let conn_type = self.conn_type.as_deref().unwrap_or_default();
        let mut uri = match conn_type {
            "" => "//".to_owned(),
            _ => format!("{}://", conn_type.to_lowercase().replace('_', "-")),
        };
        let mut host = self.host.as_deref().unwrap_or_default();
        if let Some((protocol, rest)) = split_scheme(host).filter(|(protocol, _)| *protocol != conn_type) {
            uri += &format!("{protocol}://");
            host = rest;
        }
        let mut user = self.login.as_deref().map(encode).unwrap_or_default();
        if let Some(password) = &self.password {
            user += &format!(":{}", encode(password));
        }
        if !user.is_empty() || (host.is_empty() && self.port.is_some()) {
            uri += &format!("{user}@");
        }
        uri += &encode(host);
        if let Some(port) = self.port {
            uri += &format!(":{port}");
        }
        let (schema, query) = (self.schema.as_deref().unwrap_or_default(), self.query());
        if !schema.is_empty() || query.is_some() {
            uri += &format!("/{}", encode(schema));
        }
        uri + &query.map(|query| format!("?{query}")).unwrap_or_default()
    }

    fn query(&self) -> Option<String> {
        let extra = self.extra.as_deref().filter(|extra| !extra.is_empty())?;
        let fields = self.extra_fields();
        let mut query = form_urlencoded::Serializer::new(String::new());
        // A string such as "5" would be read back as a number.
        let survives = |value: &Value| value.as_str().is_some_and(|text| query_value(text) == *value);
        if !fields.is_empty() && fields.values().all(survives) {
            query.extend_pairs(fields.iter().map(|(key, value)| (key, value.as_str().unwrap_or_default())));
        } else {
            query.append_pair(WHOLE_EXTRA, extra);
        }
        Some(query.finish())
    }

    /// What `from_json` reads back, password included. Empty fields and the id are left out.
    pub fn to_json(&self) -> String {
        let mut fields: Map<String, Value> =
            serde_json::to_value(self).and_then(serde_json::from_value).unwrap_or_default();
        fields.retain(|name, value| name != "conn_id" && !value.is_null() && value != "");
        if let Some(extra) = fields.get_mut("extra") {
            *extra = self.extra_fields().into();
        }
        python_json(&fields.into())
    }

    /// Every text that a log must not show: the password, also as a URI holds it, and secret extras.
    pub fn secrets(&self) -> Vec<String> {
        let mut secrets = secrets_in("", &self.extra_fields().into());
        if let Some(password) = self.password.as_deref().filter(|password| !password.is_empty()) {
            secrets.push(password.to_owned());
            secrets.push(utf8_percent_encode(password, RESERVED).to_string());
        }
        secrets.dedup();
        secrets
    }

    /// A copy that is fit to show.
    pub fn masked(&self) -> Self {
        Self {
            password: self.password.as_ref().map(|_| MASK.to_owned()),
            extra: self.extra.as_deref().map(mask_json),
            ..self.clone()
        }
    }
}

fn split_scheme(text: &str) -> Option<(&str, &str)> {
    let is_scheme =
        |name: &str| name.chars().all(|letter| letter.is_alphanumeric() || "+-._".contains(letter));
    text.split_once("://").filter(|(name, _)| is_scheme(name))
}

fn normal_type(name: &str) -> String {
    if name == "postgresql" { "postgres".to_owned() } else { name.replace('-', "_") }
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

fn read_host(protocol: Option<&str>, encoded: &str) -> String {
    let mut host = decode(encoded);
    // A host name has no case, but the path of a file or socket does.
    if !host.contains('/') {
        host.make_ascii_lowercase();
    }
    match protocol {
        Some(protocol) if !host.is_empty() => format!("{protocol}://{host}"),
        _ => host,
    }
}

fn query_value(text: &str) -> Value {
    // An id of more digits than a number holds stays text, so that none is lost.
    let is_long_id = |value: &Value| value.is_f64() && text.bytes().all(|byte| byte.is_ascii_digit());
    serde_json::from_str(text).ok().filter(|value| !is_long_id(value)).unwrap_or_else(|| text.into())
}

fn extra_of_query(query: &str) -> String {
    let pairs = form_urlencoded::parse(query.as_bytes());
    match pairs.filter(|(key, _)| key == WHOLE_EXTRA).last() {
        Some((_, extra)) => extra.into_owned(),
        None => python_json(&pairs.map(|(key, value)| (key.into_owned(), query_value(&value))).collect()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn fields(text: &str) -> Value {
        serde_json::from_str(&Connection::parse("id", text).unwrap().to_json()).unwrap()
    }

    #[test]
    fn reads_uris_and_writes_them_back() {
        let cases = [
            (
                "postgres://me:p%40ss%2F@db:5432/sales?sslmode=require",
                json!({"conn_type": "postgres", "host": "db", "port": 5432, "login": "me", "password": "p@ss/",
                       "schema": "sales", "extra": {"sslmode": "require"}}),
            ),
            (
                "http://https://example.com:8443",
                json!({"conn_type": "http", "host": "https://example.com", "port": 8443}),
            ),
            ("sqlite://%2FData%2FA.db", json!({"conn_type": "sqlite", "host": "/Data/A.db"})),
            ("google-cloud-platform://", json!({"conn_type": "google_cloud_platform"})),
            ("slack://:xoxb@", json!({"conn_type": "slack", "password": "xoxb"})),
            ("aws:///?__extra__=%7B%22n%22%3A+%225%22%7D", json!({"conn_type": "aws", "extra": {"n": "5"}})),
        ];
        for (uri, expected) in cases {
            assert_eq!(fields(uri), expected, "{uri}");
            assert_eq!(Connection::parse("id", uri).unwrap().to_uri(), uri);
        }
    }

    #[test]
    fn reads_what_people_type() {
        assert_eq!(
            fields("postgresql://[::1]:1\r\n"),
            json!({"conn_type": "postgres", "host": "::1", "port": 1})
        );
        assert_eq!(fields("sqlite:////tmp/a.db")["schema"], "/tmp/a.db");
        assert_eq!(
            fields("aws://?endpoint_url=http://localhost:1&verify=false&id=007")["extra"],
            json!({"endpoint_url": "http://localhost:1", "verify": false, "id": "007"})
        );
        assert_eq!(
            fields(
                r#"{"conn_type": "a-b", "port": "22", "password": 1234, "extra": "{\"k\": 1}", "host": null}"#
            ),
            json!({"conn_type": "a_b", "port": 22, "password": "1234", "extra": {"k": 1}})
        );
    }

    #[test]
    fn errors_never_quote_the_secret() {
        for text in ["hunter2", "db://me:hunter2/x@host", r#"{"extra": "hunter2"}"#, r#"{"pass": "hunter2"}"#]
        {
            let error = Connection::parse("id", text).err().unwrap().to_string();
            assert!(error.contains("'id'") && !error.contains("hunter2"), "{error}");
        }
    }

    #[test]
    fn finds_and_masks_secrets() {
        let connection = Connection::parse("id", "db://me:a%20b@host?api_key=k3y&region=eu").unwrap();
        assert_eq!(connection.secrets(), ["k3y", "a b", "a%20b"]);
        assert_eq!(connection.masked().extra.unwrap(), r#"{"api_key": "***", "region": "eu"}"#);
        assert_eq!(connection.masked().password.unwrap(), MASK);
    }
}
