//! Connections, Variables, pools, accounts, the audit log and plugins' links.

use axum::extract::{Query, State};
use futures::{StreamExt, TryStreamExt};
use leeward_engine::service::{AuditEntry, PoolStatus};
use leeward_engine::vault::masking::mask_variable;
use leeward_engine::vault::{Connection, Variable};
use serde::Deserialize;
use serde_json::{Value, json};

use super::listing::{Paging, ROWS, Search};
use super::{View, text};
use crate::error::{ApiError, Result};
use crate::{App, Role, User};

/// A search of the audit log looks no further back than this many entries.
const AUDIT_SEARCHED: usize = 20_000;

/// A page is a list, or the form for one thing in it or, if `edit` is empty, for a new one.
#[derive(Deserialize)]
pub struct Wanted {
    edit: Option<String>,
    #[serde(default)]
    search: String,
}

impl Wanted {
    /// `items` are pairs of a name and what the template shows.
    fn view(
        self,
        template: &'static str,
        paging: Paging,
        items: impl Iterator<Item = (String, Value)>,
    ) -> Result<View> {
        let (search, mut items) = (Search { search: self.search }, items);
        let Some(edited) = self.edit else {
            let list = paging.of(ROWS, items.filter(|(name, _)| search.finds(name))).map(|(_, item)| item);
            return Ok(View::new(template, json!({"list": list, "search": search.search})));
        };
        let missing =
            || ApiError::not_found(format!("There is no '{edited}' to edit. It may have been deleted."));
        let item = if edited.is_empty() {
            json!({})
        } else {
            items.find(|(name, _)| *name == edited).ok_or_else(missing)?.1
        };
        Ok(View::new(template, json!({"item": item, "is_form": true, "is_new": edited.is_empty()})))
    }
}

pub async fn connections(
    State(app): State<App>,
    user: User,
    Query(wanted): Query<Wanted>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    user.require(Role::Operator)?;
    let connections = app.engine.vault().list::<Connection>().await?;
    wanted.view(
        "admin/connections.html",
        paging,
        connections.iter().map(|one| (one.conn_id.clone(), json!(one.masked()))),
    )
}

pub async fn variables(
    State(app): State<App>,
    user: User,
    Query(wanted): Query<Wanted>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    user.require(Role::Operator)?;
    let item = |Variable { key, value, description }| {
        let item = json!({"key": key, "value": mask_variable(&key, &value), "description": description});
        (key, item)
    };
    wanted.view(
        "admin/variables.html",
        paging,
        app.engine.vault().list::<Variable>().await?.into_iter().map(item),
    )
}

pub async fn pools(
    State(app): State<App>,
    user: User,
    Query(wanted): Query<Wanted>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    if wanted.edit.is_some() {
        user.require(Role::Operator)?;
    }
    let item = |PoolStatus { name, settings, occupied, waiting }| {
        (
            name.to_string(),
            json!({"name": name, "settings": settings, "occupied": occupied, "waiting": waiting}),
        )
    };
    Ok(wanted
        .view("admin/pools.html", paging, app.engine.pools().await?.into_iter().map(item))?
        .watchful(false))
}

pub async fn users(
    State(app): State<App>,
    user: User,
    Query(wanted): Query<Wanted>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    user.require(Role::Admin)?;
    let accounts = app.accounts.users().await?;
    wanted.view(
        "admin/users.html",
        paging,
        accounts.iter().map(|account| (account.username.clone(), json!(account))),
    )
}

pub async fn tokens(State(app): State<App>, user: User, Query(paging): Query<Paging>) -> Result<View> {
    user.require(Role::Operator)?;
    let mut tokens = app.accounts.tokens().await?;
    tokens.retain(|token| user.role == Role::Admin || token.username == user.name);
    Ok(View::new("admin/tokens.html", json!({"list": paging.of(ROWS, tokens)})))
}

pub async fn events(
    State(app): State<App>,
    user: User,
    Query(search): Query<Search>,
    Query(paging): Query<Paging>,
) -> Result<View> {
    user.require(Role::Operator)?;
    let matches = |entry: &AuditEntry| {
        let texts = [
            Some(&*entry.event),
            entry.user.as_deref(),
            entry.dag_id.as_deref(),
            entry.run_id.as_deref(),
            entry.task_id.as_deref(),
            entry.detail.as_deref(),
        ];
        std::future::ready(texts.into_iter().flatten().any(|text| search.finds(text)))
    };
    let entries = app.engine.audit_log(None, None, true).take(AUDIT_SEARCHED).try_filter(matches);
    let list = paging.of_stream(entries).await?;
    let list = list.map(|entry| AuditEntry {
        detail: entry.detail.as_deref().map(|detail| text::shorten(detail, 400)),
        ..entry
    });
    Ok(View::new(
        "admin/events.html",
        json!({"list": list, "search": search.search, "searched": AUDIT_SEARCHED}),
    ))
}

pub async fn plugins(State(app): State<App>) -> Result<View> {
    let mut links = app.engine.project().await?.menu_links;
    links.retain(|_, link| text::is_web_address(link));
    Ok(View::new("admin/plugins.html", json!({"links": links})))
}
