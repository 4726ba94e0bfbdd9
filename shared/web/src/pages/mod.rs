//! The web UI. Handlers only read: the pages' script makes every change through the REST API.
//!
//! A handler names a template and gives it data, and `view` does the rest. Paths are Airflow 3's where it has them.

mod admin;
mod assets;
mod bundle;
mod dag;
mod drawing;
mod glyphs;
mod graph;
mod highlight;
mod home;
mod listing;
mod lists;
mod log;
mod outline;
mod params;
mod rows;
mod run;
mod sign_in;
mod states;
mod task;
mod templates;
mod text;
mod view;
mod workers;

use axum::Router;
use axum::middleware::{from_fn, from_fn_with_state};
use axum::routing::{get, post};

use self::view::View;
use crate::{ApiError, App};

pub fn router(app: &App) -> Router<App> {
    let instance = Router::new()
        .route("/", get(task::overview))
        .route("/rendered_templates", get(task::rendered_fields))
        .route("/xcom", get(task::xcoms))
        .route("/details", get(task::details));
    let run = Router::new()
        .route("/", get(run::graph))
        .route("/tasks", get(run::tasks))
        .route("/gantt", get(run::gantt))
        .route("/timeline", get(run::timeline))
        .route("/callbacks", get(run::callbacks))
        .route("/details", get(run::details))
        .route("/rerun", get(run::rerun))
        .nest("/tasks/{task_id}/mapped/{map_index}", instance.clone())
        .nest("/tasks/{task_id}", instance);
    let dag = Router::new()
        .route("/", get(dag::grid))
        .route("/graph", get(dag::graph))
        .route("/runs", get(dag::runs))
        .route("/durations", get(dag::durations))
        .route("/tasks/{task_id}", get(dag::task))
        .route("/calendar", get(dag::calendar))
        .route("/backfills", get(dag::backfills))
        .route("/code", get(dag::code))
        .route("/details", get(dag::details))
        .route("/trigger", get(dag::trigger))
        .nest("/runs/{run_id}", run);
    Router::new()
        .route("/", get(home::home))
        .route("/dags", get(lists::dags))
        .route("/dag_runs", get(lists::runs))
        .nest("/dags/{dag_id}", dag)
        .route("/assets", get(assets::list))
        .route("/assets/graph", get(assets::graph))
        .route("/assets/{number}", get(assets::asset))
        .route("/connections", get(admin::connections))
        .route("/variables", get(admin::variables))
        .route("/pools", get(admin::pools))
        .route("/workers", get(workers::workers))
        .route("/users", get(admin::users))
        .route("/tokens", get(admin::tokens))
        .route("/events", get(admin::events))
        .route("/plugins", get(admin::plugins))
        .route_layer(from_fn_with_state(app.clone(), view::require_sign_in))
        .route("/login", get(sign_in::form).post(sign_in::sign_in))
        .route("/logout", post(sign_in::sign_out))
        .route("/static/{version}/{name}", get(bundle::serve))
        .fallback(async || ApiError::not_found("There is no page at this address."))
        .layer(from_fn(view::present))
}
