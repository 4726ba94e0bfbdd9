//! What the local server adds around the API: readiness, sign-in through the home, and reloading.

use std::net::SocketAddr;

use axum::extract::{ConnectInfo, Request, State};
use axum::http::{Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use leeward_web::ClientAddress;
use serde_json::json;

use super::watch::{Extent, Reloads};
use super::{RELOAD, local_user};

const HEALTH: [&str; 3] = ["/api/v2/monitor/health", "/api/v1/health", "/health"];

#[derive(Clone)]
pub struct Door {
    /// Of the token that the home holds. Comparing hashes takes the same time wherever they differ.
    authorization: blake3::Hash,
    reloads: Reloads,
}

impl Door {
    pub fn new(token: &str, reloads: Reloads) -> Self {
        Self { authorization: blake3::hash(format!("Bearer {token}").as_bytes()), reloads }
    }

    pub fn around(self, router: Router) -> Router {
        router.layer(middleware::from_fn_with_state(self, admit))
    }
}

async fn admit(
    State(door): State<Door>,
    ConnectInfo(peer): ConnectInfo<SocketAddr>,
    mut request: Request,
    next: Next,
) -> Response {
    let (method, path) = (request.method().clone(), request.uri().path().to_owned());
    let segments: Vec<_> = path.split('/').skip(3).collect();
    if HEALTH.contains(&path.as_str()) && !door.reloads.has_loaded() {
        return problem(StatusCode::SERVICE_UNAVAILABLE, "The DAG files are still being loaded.");
    }

    request.extensions_mut().insert(ClientAddress(peer.ip()));
    let authorization = request.headers().get(header::AUTHORIZATION);
    if authorization.is_some_and(|given| blake3::hash(given.as_bytes()) == door.authorization) {
        if method == Method::POST && segments == [RELOAD] {
            return match door.reloads.complete().await {
                Ok(()) => StatusCode::NO_CONTENT.into_response(),
                Err(error) => problem(StatusCode::INTERNAL_SERVER_ERROR, &format!("{error:#}")),
            };
        }
        request.extensions_mut().insert(local_user());
        // A command would otherwise be told that a DAG does not exist, only because it came early.
        if segments.first().is_some_and(|first| !matches!(*first, "variables" | "connections" | "export")) {
            door.reloads.caught_up().await;
        }
    }

    let response = next.run(request).await;
    // As in Airflow, a deleted DAG comes back with no history if its file is still there.
    if method == Method::DELETE && matches!(segments[..], ["dags", _]) && response.status().is_success() {
        door.reloads.begin(Extent::All);
    }
    response
}

fn problem(status: StatusCode, detail: &str) -> Response {
    (status, Json(json!({"detail": detail}))).into_response()
}
