//! Connections. Passwords and secret extras are masked everywhere but in an admin's export.

use async_trait::async_trait;
use leeward_engine::vault;
use leeward_engine::vault::masking::unmask;
use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::bulk::{Bulk, BulkResult, Entity};
use super::{ADMIN, OPERATOR, Unsupported, UpdateMask, check_name, delete_secret, secret};
use crate::error::{ApiError, Result};
use crate::http::Kind::Text;
use crate::http::Use::{Is, Pattern, Sort};
use crate::http::{Body, Call, Created, Fields, Listed, Listing, NoContent, Page, Plural, Routes};

pub fn routes(routes: &mut Routes) {
    routes.add("GET connections", OPERATOR, get_connections).and_v1();
    routes.add("POST connections", OPERATOR, post_connection).and_v1();
    routes.add("PATCH connections", OPERATOR, bulk_connections);
    routes.add("GET connections/{*connection_id}", OPERATOR, get_connection).and_v1();
    routes.add("PATCH connections/{*connection_id}", OPERATOR, patch_connection).and_v1();
    routes.add("DELETE connections/{*connection_id}", OPERATOR, delete_connection).and_v1();
    routes.add("GET export/connections", ADMIN, export_connections).audited();
}

#[derive(Serialize, ToSchema)]
struct Connection {
    connection_id: String,
    conn_type: String,
    description: Option<String>,
    host: Option<String>,
    login: Option<String>,
    schema: Option<String>,
    port: Option<i64>,
    password: Option<String>,
    extra: Option<String>,
    team_name: Option<String>,
}

impl Plural for Connection {
    const PLURAL: &str = "connections";
}

impl Connection {
    fn plain(stored: vault::Connection) -> Self {
        let vault::Connection { conn_id, conn_type, description, host, port, login, password, schema, extra } =
            stored;
        let conn_type = conn_type.unwrap_or_default();
        Self {
            connection_id: conn_id,
            conn_type,
            description,
            host,
            login,
            schema,
            port,
            password,
            extra,
            team_name: None,
        }
    }

    fn masked(stored: vault::Connection) -> Self {
        Self::plain(stored.masked())
    }
}

impl Listed for vault::Connection {
    const ORDER: &[&str] = &["connection_id"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |connection| (&connection.conn_id).into())
            .with("conn_id", &[Sort], |connection| (&connection.conn_id).into())
            .with("connection_id", &[Sort, Is(Text), Pattern], |connection| (&connection.conn_id).into())
            .with("conn_type", &[Sort, Is(Text)], |connection| connection.conn_type.as_ref().into())
            .with("description", &[Sort], |connection| connection.description.as_ref().into())
            .with("host", &[Sort], |connection| connection.host.as_ref().into())
            .with("port", &[Sort], |connection| connection.port.into())
    }
}

async fn get_connections(call: Call, listing: Listing<vault::Connection>) -> Result<Page<Connection>> {
    Ok(listing.page(call.engine().vault().list().await?).map(Connection::masked))
}

async fn export_connections(call: Call, listing: Listing<vault::Connection>) -> Result<Page<Connection>> {
    Ok(listing.page(call.engine().vault().list().await?).map(Connection::plain))
}

async fn get_connection(call: Call, (): ()) -> Result<Connection> {
    secret(&call, call.path("connection_id")).await.map(Connection::masked)
}

#[serde_with::apply(Option => #[serde(default, with = "double_option")])]
#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ConnectionBody {
    connection_id: String,
    conn_type: String,
    description: Option<Option<String>>,
    host: Option<Option<String>>,
    login: Option<Option<String>>,
    schema: Option<Option<String>>,
    port: Option<Option<i64>>,
    password: Option<Option<String>>,
    /// The text of a JSON object.
    extra: Option<Option<String>>,
    #[serde(default, rename = "team_name")]
    _team_name: Unsupported,
}

impl ConnectionBody {
    /// What was masked when `stored` was shown, and has come back so, keeps its value.
    fn over(self, mut stored: vault::Connection, mask: &UpdateMask) -> vault::Connection {
        let unmasked = |edited: Option<Option<String>>, stored: &Option<String>| match (edited, stored) {
            (Some(Some(edited)), Some(stored)) => Some(Some(unmask(&edited, stored))),
            (edited, _) => edited,
        };
        stored.conn_id = self.connection_id;
        mask.assign("conn_type", Some(Some(self.conn_type)), &mut stored.conn_type);
        mask.assign("description", self.description, &mut stored.description);
        mask.assign("host", self.host, &mut stored.host);
        mask.assign("login", self.login, &mut stored.login);
        mask.assign("schema", self.schema, &mut stored.schema);
        mask.assign("port", self.port, &mut stored.port);
        mask.assign("password", unmasked(self.password, &stored.password), &mut stored.password);
        mask.assign("extra", unmasked(self.extra, &stored.extra), &mut stored.extra);
        stored
    }

    fn into_stored(self) -> vault::Connection {
        self.over(vault::Connection::default(), &UpdateMask::default())
    }

    async fn apply(self, call: &Call, mask: &UpdateMask) -> Result<vault::Connection> {
        mask.check("conn_type description host login schema port password extra")?;
        let stored = secret(call, &self.connection_id).await?;
        let changed = self.over(stored, mask);
        call.engine().vault().set(&changed).await?;
        Ok(changed)
    }
}

async fn post_connection(call: Call, Body(body): Body<ConnectionBody>) -> Result<Created<Connection>> {
    body.check()?;
    call.remark("connection_id", &body.connection_id);
    let connection = body.into_stored();
    call.engine().vault().create(&connection).await?;
    Ok(Created(Connection::masked(connection)))
}

async fn patch_connection(
    call: Call,
    (mask, Body(body)): (UpdateMask, Body<ConnectionBody>),
) -> Result<Connection> {
    body.check()?;
    if body.connection_id != call.path("connection_id") {
        return Err(ApiError::bad_request("The connection_id in the body is not the one in the path."));
    }
    body.apply(&call, &mask).await.map(Connection::masked)
}

async fn delete_connection(call: Call, (): ()) -> Result<NoContent> {
    delete_secret::<vault::Connection>(&call, call.path("connection_id")).await
}

#[async_trait]
impl Entity for ConnectionBody {
    fn named(connection_id: String) -> Self {
        Self { connection_id, ..Self::default() }
    }

    fn name(&self, _: &Call) -> String {
        self.connection_id.clone()
    }

    fn check(&self) -> Result<()> {
        check_name("connection_id", &self.connection_id)?;
        let extra = vault::Connection { extra: self.extra.clone().flatten(), ..vault::Connection::default() };
        extra
            .checked()
            .map(drop)
            .map_err(|_| ApiError::invalid("body", "extra", "Expected the text of a JSON object."))
    }

    async fn exists(&self, call: &Call) -> Result<bool> {
        ApiError::found(secret::<vault::Connection>(call, &self.connection_id).await)
    }

    async fn create(self, call: &Call) -> Result<()> {
        Ok(call.engine().vault().set(&self.into_stored()).await?)
    }

    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()> {
        self.apply(call, mask).await.map(drop)
    }

    async fn delete(self, call: &Call) -> Result<()> {
        delete_secret::<vault::Connection>(call, &self.connection_id).await.map(drop)
    }
}

async fn bulk_connections(call: Call, bulk: Bulk<ConnectionBody>) -> Result<BulkResult> {
    bulk.apply(&call).await
}
