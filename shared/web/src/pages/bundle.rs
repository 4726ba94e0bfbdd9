//! The stylesheet, the script and the logo. Their addresses hold a hash, so a browser asks for each once.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use rust_embed::Embed;

use super::glyphs;

#[derive(Embed)]
#[folder = "src/pages/static"]
struct Files;

const STYLES: [&str; 4] = ["base", "controls", "content", "drawings"];
const SCRIPTS: [&str; 7] = ["page", "times", "live", "actions", "grid", "graph", "log"];

struct Asset {
    name: &'static str,
    media_type: &'static str,
    text: String,
}

static ASSETS: LazyLock<[Asset; 3]> = LazyLock::new(|| {
    let read =
        |path: String| String::from_utf8_lossy(&Files::get(&path).expect("an asset").data).into_owned();
    let styles = STYLES.map(|name| read(format!("styles/{name}.css"))).concat() + &glyphs::styles();
    let scripts = SCRIPTS.map(|name| read(format!("scripts/{name}.js"))).concat();
    [
        Asset { name: "leeward.css", media_type: "text/css; charset=utf-8", text: styles },
        Asset { name: "leeward.js", media_type: "text/javascript; charset=utf-8", text: scripts },
        Asset { name: "logo.svg", media_type: "image/svg+xml", text: read("logo.svg".to_owned()) },
    ]
});

pub static VERSION: LazyLock<String> = LazyLock::new(|| {
    let texts = ASSETS.each_ref().map(|asset| asset.text.as_str());
    format!("{:x}", leeward_core::ids::digest(&texts))
});

/// A page of another release, as happens during a deploy, gets this release's file but may not keep it.
pub async fn serve(Path((version, name)): Path<(String, String)>) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let keeping = if version == *VERSION { "public, max-age=31536000, immutable" } else { "no-store" };
    ([(header::CONTENT_TYPE, asset.media_type), (header::CACHE_CONTROL, keeping)], asset.text.as_str())
        .into_response()
}
