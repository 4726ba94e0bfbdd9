//! The template environment, and the functions that templates call.

use std::sync::LazyLock;

use leeward_core::time::Time;
use minijinja::value::{Kwargs, Rest, Value, ValueKind, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, ErrorKind, HtmlEscape, State};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rust_embed::Embed;
use url::form_urlencoded;

use super::{bundle, glyphs, text};

#[derive(Embed)]
#[folder = "src/pages/templates"]
struct Files;

/// Every name ends in `.html`, which turns escaping on.
static ENVIRONMENT: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = Environment::new();
    // Indentation would be a third of a long table.
    let flush_left = |source: &str| source.lines().map(str::trim_start).collect::<Vec<_>>().join("\n");
    environment.set_loader(move |name| {
        Ok(Files::get(name).map(|file| flush_left(&String::from_utf8_lossy(&file.data))))
    });
    let syntax = minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build();
    environment.set_syntax(syntax.expect("the usual delimiters"));
    environment.set_formatter(|output, state, value| match value.is_none() {
        true => Ok(()),
        false => minijinja::escape_formatter(output, state, value),
    });
    environment.add_global("bundle_version", bundle::VERSION.as_str());
    environment.add_global("glyph_definitions", Value::from_safe_string(glyphs::definitions()));
    environment.add_function("url", url);
    environment.add_function("here", here);
    environment.add_function("api", |method: &str, segments: Rest<Value>| {
        format!("{method} {}", path(&segments).trim_start_matches('/'))
    });
    environment.add_filter("attributes", attributes);
    environment.add_filter("time", time);
    environment.add_filter("duration", |seconds: Option<f64>| seconds.map(text::duration));
    environment.add_filter("shorten", text::shorten);
    environment.add_filter("markdown", |source: &str| Value::from_safe_string(text::markdown(source)));
    environment.add_filter("words", text::words);
    environment.add_filter("counted", text::counted);
    environment
});

pub fn render(template: &str, context: Value) -> Result<String, Error> {
    ENVIRONMENT.get_template(template)?.render(context)
}

pub fn encode(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// A list stands for its items, and what is none is left out.
fn path(segments: &[Value]) -> String {
    let segment = |value: &Value| match value.as_object() {
        _ if value.is_none() => String::new(),
        Some(list) => path(&list.try_iter().into_iter().flatten().collect::<Vec<_>>()),
        None => format!("/{}", encode(&value.to_string())),
    };
    segments.iter().map(segment).collect()
}

/// `url("dags", dag_id, page=2)`, under the stage's prefix.
fn url(state: &State, arguments: Rest<ValueOrKwargs>) -> Result<Value, Error> {
    let arguments = arguments.into_values();
    let (segments, changes): (&[Value], Kwargs) = from_args(&arguments)?;
    address(state, &path(segments), "", &changes)
}

/// This page's address, with some parameters changed or, if given as none, dropped.
fn here(state: &State, changes: Kwargs) -> Result<Value, Error> {
    address(state, &variable(state, "path"), &variable(state, "query"), &changes)
}

fn variable(state: &State, name: &str) -> String {
    state.lookup(name).unwrap_or_default().to_string()
}

fn address(state: &State, path: &str, query: &str, changes: &Kwargs) -> Result<Value, Error> {
    let mut pairs = form_urlencoded::Serializer::new(String::new());
    pairs.extend_pairs(form_urlencoded::parse(query.as_bytes()).filter(|(name, _)| !changes.has(name)));
    for name in changes.args() {
        if let Some(value) = changes.get::<Option<Value>>(name)? {
            pairs.append_pair(name, &value.to_string());
        }
    }
    let (root, query) = (variable(state, "root"), pairs.finish());
    let address = format!(
        "{root}{}{}{query}",
        if path.is_empty() { "/" } else { path },
        if query.is_empty() { "" } else { "?" }
    );
    // The usual escaping would also spell out every slash.
    let escaped = address.replace('&', "&amp;").replace('"', "%22").replace('\'', "%27").replace('<', "%3C");
    Ok(Value::from_safe_string(escaped))
}

/// A map as HTML attributes. One that is none or false is left out.
fn attributes(map: &Value) -> Result<Value, Error> {
    let mut html = String::new();
    for name in map.try_iter()? {
        let value = map.get_item(&name)?;
        if !(value.is_none() || value.is_undefined() || (value.kind() == ValueKind::Bool && !value.is_true()))
        {
            html += &format!(r#" {name}="{}""#, HtmlEscape(&value.to_string()));
        }
    }
    Ok(Value::from_safe_string(html))
}

/// In UTC, until the script shows it in the viewer's zone and in `style`.
fn time(instant: Option<&str>, style: Option<&str>) -> Result<Value, Error> {
    let Some(instant) = instant else { return Ok(Value::from(())) };
    let time: Time = instant.parse().map_err(|_| Error::new(ErrorKind::InvalidOperation, "not a time"))?;
    let style = style.map(|style| format!(r#" data-style="{}""#, encode(style))).unwrap_or_default();
    let (exact, shown) = (time.format("%FT%TZ"), time.format("%F %T"));
    Ok(Value::from_safe_string(format!(r#"<time datetime="{exact}"{style}>{shown}</time>"#)))
}

#[cfg(test)]
mod tests {
    use minijinja::context;

    use super::*;

    #[test]
    fn every_template_parses() {
        Files::iter().for_each(|name| drop(ENVIRONMENT.get_template(&name).unwrap()));
    }

    #[test]
    fn addresses_keep_the_stage_and_encode_ids() {
        let source = r#"{{ url("dags", [id, none], a=id) }} {{ here(page=none, b=2) }}"#;
        let context = context! { root => "/prod", path => "/dags", query => "page=3&tag=x", id => "a/b+\"c" };
        let shown = ENVIRONMENT.render_named_str("test.html", source, context).unwrap();
        assert_eq!(shown, "/prod/dags/a%2Fb%2B%22c?a=a%2Fb%2B%22c /prod/dags?tag=x&amp;b=2");
    }
}
