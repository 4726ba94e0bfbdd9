//! Sends a request, follows its redirects, and reads the reply.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use leeward_core::limits;
use parking_lot::Mutex;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, LOCATION};
use reqwest::redirect::Policy;
use reqwest::{Client, Method, Request, Url};

use crate::template::Response;

/// Any other header may be a key, so only these follow a redirect to another server.
const HARMLESS: [&str; 6] =
    ["accept", "accept-encoding", "accept-language", "content-type", "range", "user-agent"];

/// Clients are kept, since making one reads all the system's certificates.
pub fn client(verify: bool) -> Result<Client> {
    static CLIENTS: Mutex<BTreeMap<bool, Client>> = Mutex::new(BTreeMap::new());
    let mut clients = CLIENTS.lock();
    if let Some(client) = clients.get(&verify) {
        return Ok(client.clone());
    }
    let client = Client::builder()
        .user_agent(concat!("leeward/", env!("CARGO_PKG_VERSION")))
        .danger_accept_invalid_certs(!verify)
        // Its own way would take a header with an API key along to any server.
        .redirect(Policy::none())
        .connect_timeout(Duration::from_secs(30))
        // A connection left idle in a frozen Lambda is dead, and a request that fails on it cannot safely be repeated.
        .pool_max_idle_per_host(0)
        .build()?;
    clients.insert(verify, client.clone());
    Ok(client)
}

/// A query may hold a secret.
pub fn without_url(error: reqwest::Error) -> anyhow::Error {
    anyhow!(error.without_url())
}

pub async fn send(client: &Client, mut request: Request, redirects: usize) -> Result<Response> {
    for _ in 0..=redirects {
        let sent = request.try_clone().context("the request cannot be repeated")?;
        let response = client.execute(sent).await.map_err(without_url)?;
        let status = response.status().as_u16();
        let is_redirect = redirects > 0 && [301, 302, 303, 307, 308].contains(&status);
        let Some(location) = response.headers().get(LOCATION).filter(|_| is_redirect) else {
            return read(response).await;
        };
        let next = request.url().join(&text_of(location)).context("a redirect gave no valid address")?;
        if !is_same_server(request.url(), &next) {
            let names = request.headers().keys().filter(|name| !HARMLESS.contains(&name.as_str()));
            for name in names.cloned().collect::<Vec<_>>() {
                request.headers_mut().remove(name);
            }
        }
        // These are the rules of Python's `requests`.
        if status < 307 {
            if request.method() == Method::POST || status != 301 && request.method() != Method::HEAD {
                *request.method_mut() = Method::GET;
            }
            *request.body_mut() = None;
            request.headers_mut().remove(CONTENT_TYPE);
            request.headers_mut().remove(CONTENT_LENGTH);
        }
        *request.url_mut() = next;
    }
    bail!("there were more than {redirects} redirects")
}

fn is_same_server(from: &Url, to: &Url) -> bool {
    let is_upgrade =
        to.scheme() == "https" && (from.host(), from.port(), to.port()) == (to.host(), None, None);
    is_upgrade || from.origin() == to.origin()
}

fn text_of(value: &HeaderValue) -> String {
    String::from_utf8_lossy(value.as_bytes()).into_owned()
}

async fn read(mut response: reqwest::Response) -> Result<Response> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(without_url)? {
        body.extend_from_slice(&chunk);
        ensure!(
            body.len() <= limits::XCOM_BYTES,
            "the response is over the limit of {} MiB",
            limits::XCOM_BYTES >> 20
        );
    }
    // The client takes this header away from what it has unpacked.
    if let Some(packing) = response.headers().get(CONTENT_ENCODING).map(text_of) {
        let is_packed =
            !body.is_empty() && ["br", "zstd", "compress", "gzip"].iter().any(|it| packing.contains(it));
        ensure!(!is_packed, "the response is packed as '{packing}': only gzip and deflate can be read");
    }
    let kind = response.headers().get(CONTENT_TYPE).map(text_of).unwrap_or_default().to_lowercase();
    let charset = kind.split(';').find_map(|part| part.trim().strip_prefix("charset="));
    let encoding =
        charset.and_then(|label| Encoding::for_label(label.trim_matches('"').as_bytes())).unwrap_or(UTF_8);
    let (text, _, is_binary) = encoding.decode(&body);
    let headers = response.headers().iter().map(|(name, value)| (name.to_string(), text_of(value))).collect();
    Ok(Response { status: response.status().as_u16(), headers, text: text.into_owned(), is_binary })
}
