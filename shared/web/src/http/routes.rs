//! The table of routes, and the one path by which a request reaches a handler: sign-in, the role, the
//! limits, and afterwards the audit log.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::HttpBody;
use axum::extract::{FromRequestParts, RawPathParams, Request, State};
use axum::http::request::Parts;
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, on};
use futures::future::BoxFuture;
use leeward_core::limits::ID_LENGTH;

use super::{Call, Input, Operation, Output, QueryString, Raw, body};
use crate::App;
use crate::api::{audit, v1};
use crate::auth::{Role, User, identify};
use crate::error::{ApiError, Result};
use crate::origin::Origin;

const V2: &str = "/api/v2";
const TOO_SLOW: &str = "This takes longer than a request may here. Narrow it by DAG, state or run_after. \
    If it was a change, a part may have been made: repeat it.";

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    /// Needs no user: it tells nothing, or carries its own credential.
    Public,
    Needs(Role),
    /// An operator, or a token that is confined to the DAG in the path.
    Trigger,
}

type Handler = dyn Fn(Call, Raw) -> Result<BoxFuture<'static, Result<Response>>> + Send + Sync;

#[derive(Clone)]
pub struct Route {
    pub method: Method,
    pub path: String,
    /// The handler's name, which is also the event's in the audit log.
    pub name: &'static str,
    /// The handler's module.
    pub topic: &'static str,
    pub access: Access,
    pub is_documented: bool,
    is_audited: bool,
    in_v1: bool,
    pub(super) describe: fn(&mut Operation),
    handler: Arc<Handler>,
}

impl Route {
    /// Serves it under `/api/v1` too.
    pub fn and_v1(&mut self) -> &mut Self {
        self.in_v1 = true;
        self
    }

    /// For a route that only reads, whatever its method, or that writes its own entries.
    pub fn unaudited(&mut self) -> &mut Self {
        self.is_audited = false;
        self
    }

    /// For a read that should leave a trace.
    pub fn audited(&mut self) -> &mut Self {
        self.is_audited = true;
        self
    }

    /// For a second spelling of a route.
    pub fn undocumented(&mut self) -> &mut Self {
        self.is_documented = false;
        self
    }
}

#[derive(Default)]
pub struct Routes(Vec<Route>);

impl Routes {
    /// `line` is a method and a path. A path with no slash at its start is under `/api/v2`.
    pub fn add<F, I, O, Running>(&mut self, line: &str, access: Access, handler: F) -> &mut Route
    where
        F: Fn(Call, I) -> Running + Send + Sync + 'static,
        Running: Future<Output = Result<O>> + Send + 'static,
        I: Input,
        O: Output,
    {
        let describe = |operation: &mut Operation| {
            I::describe(operation);
            O::describe(operation);
        };
        let handler: Arc<Handler> = Arc::new(move |call, mut raw| {
            let input = I::read(&mut raw)?;
            raw.refuse_the_rest()?;
            let app = call.app.clone();
            let running = handler(call, input);
            Ok(Box::pin(async move { running.await?.respond(&app) }))
        });
        self.push(line, access, std::any::type_name::<F>(), describe, handler)
    }

    fn push(
        &mut self,
        line: &str,
        access: Access,
        function: &'static str,
        describe: fn(&mut Operation),
        handler: Arc<Handler>,
    ) -> &mut Route {
        let (method, path) = line.split_once(' ').expect("a method and a path");
        let method: Method = method.parse().expect("a method");
        let mut names = function.rsplit("::");
        self.0.push_mut(Route {
            path: if path.starts_with('/') { path.to_owned() } else { format!("{V2}/{path}") },
            name: names.next().unwrap_or_default(),
            topic: names.next().unwrap_or_default(),
            is_documented: true,
            is_audited: !method.is_safe() && access != Access::Public,
            in_v1: false,
            method,
            access,
            describe,
            handler,
        })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Route> {
        self.0.iter()
    }

    pub fn into_router(self) -> Router<App> {
        let mut router = Router::new();
        for route in self.0 {
            if route.in_v1 {
                router = mount(router, Route { path: route.path.replace(V2, v1::ROOT), ..route.clone() });
            }
            router = mount(router, route);
        }
        router
            .route(
                "/api/{*rest}",
                axum::routing::any(async || {
                    ApiError::not_found("There is no such route. /openapi.json lists them.")
                }),
            )
            .method_not_allowed_fallback(async || {
                ApiError::new(StatusCode::METHOD_NOT_ALLOWED, "This route does not take that method.")
            })
    }
}

fn mount(router: Router<App>, route: Route) -> Router<App> {
    let method = MethodFilter::try_from(route.method.clone()).expect("a common method");
    let (path, route) = (route.path.clone(), Arc::new(route));
    // A task of its own, so that a caller who hangs up cannot cut a change short.
    let handler = async move |State(app): State<App>, request: Request| {
        let (is_read, patience) = (route.method.is_safe(), app.patience);
        let serving = tokio::spawn(serve(route, app, request));
        let _stops_a_read = is_read.then(|| AbortOnDrop(serving.abort_handle()));
        match tokio::time::timeout(patience.unwrap_or(Duration::MAX), serving).await {
            Ok(Ok(response)) => response,
            Ok(Err(panic)) => ApiError::from(anyhow::Error::new(panic)).into_response(),
            Err(_) => ApiError::new(StatusCode::GATEWAY_TIMEOUT, TOO_SLOW).into_response(),
        }
    };
    router.route(&path, on(method, handler))
}

struct AbortOnDrop(tokio::task::AbortHandle);

impl Drop for AbortOnDrop {
    fn drop(&mut self) {
        self.0.abort();
    }
}

async fn serve(route: Arc<Route>, app: App, request: Request) -> Response {
    let is_v1 = route.path.starts_with(v1::ROOT);
    let mut answer = answer(&route, &app, request, is_v1).await;
    if is_v1 {
        answer = v1::downgrade(answer).await;
    }
    let mut response = answer.into_response();
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

async fn answer(route: &Route, app: &App, request: Request, is_v1: bool) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let call = admit(route, app, &mut parts).await;
    // Read even when refusing, so that a client that is still sending hears why.
    let body = body::receive(body).await;
    let mut call = call?;
    let body = body::check(body?)?;
    let mut raw = Raw { query: QueryString::parse(parts.uri.query().unwrap_or_default()), body };
    if is_v1 {
        v1::upgrade(route.name, &mut call, &mut raw)?;
    }
    let entry = route.is_audited.then(|| audit::Pending::new(route, &call, &raw));
    let response = (route.handler)(call, raw)?.await?;
    if let Some(entry) = entry {
        entry.record().await;
    }
    if response.body().size_hint().lower() > app.reply_bytes() as u64 {
        let message = format!("The reply is over this deployment's limit of {} bytes.", app.reply_bytes());
        return Err(ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    Ok(response)
}

async fn admit(route: &Route, app: &App, parts: &mut Parts) -> Result<Call> {
    let user = match route.access {
        Access::Public => User { name: String::new(), role: Role::Viewer, confined_to: None },
        _ => identify(&app.accounts, parts).await?,
    };
    let path = RawPathParams::from_request_parts(parts, app).await;
    let path = path.map_err(|_| ApiError::bad_request("The path is not UTF-8."))?;
    let path = path.iter().map(|(name, value)| (name.to_owned(), value.to_owned())).collect();
    let call = Call::new(app.clone(), user, Origin::of(parts), std::mem::take(&mut parts.headers), path);
    match route.access {
        Access::Public => return Ok(call),
        Access::Needs(role) => call.user.require(role)?,
        Access::Trigger => call.user.require_trigger_of(call.path("dag_id"))?,
    }
    match call.path.iter().find(|(_, value)| value.chars().count() > ID_LENGTH) {
        Some((name, _)) => {
            Err(ApiError::invalid("path", name, format!("The limit is {ID_LENGTH} characters.")))
        }
        None => Ok(call),
    }
}
