//! API tokens: they act as their user until they are revoked. Only a hash of each is stored.

use leeward_core::time::Time;
use leeward_engine::ports::{Condition, Key};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::users::{check_lengths, no_such_user};
use super::{Accounts, Role, User, random_text};
use crate::error::{ApiError, Result};
use crate::http::Instant;

const TOKENS: &str = "tokens";
/// Tells an API token from a session, for us and for secret scanners.
pub(super) const TOKEN_PREFIX: &str = "lw_";
const ID_DIGITS: usize = 16;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Token {
    pub id: String,
    pub name: String,
    pub username: String,
    /// If set, the token can trigger this DAG and do nothing else.
    pub dag_id: Option<String>,
    pub created_at: Instant,
    pub expires_at: Option<Instant>,
}

impl Token {
    pub(super) fn key(&self) -> Key {
        Key::new(TOKENS, &self.id)
    }
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewToken {
    /// What the token is for.
    pub name: String,
    /// Whom it acts as: the caller, unless an admin names another.
    pub username: Option<String>,
    pub dag_id: Option<String>,
    pub expires_at: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct TokenRecord {
    token: Token,
    user_identity: String,
    hash: [u8; 32],
}

impl Accounts {
    /// Everyone's.
    pub async fn tokens(&self) -> Result<Vec<Token>> {
        Ok(self.read_all::<TokenRecord>(TOKENS).await?.into_iter().map(|record| record.token).collect())
    }

    /// Gives the token's secret text too, which cannot be had again.
    pub async fn create_token(&self, caller: &User, new: NewToken) -> Result<(Token, String)> {
        let NewToken { name, username, dag_id, expires_at } = new;
        let username = username.unwrap_or_else(|| caller.name.clone());
        caller.require(role_to_manage(caller, &username))?;
        check_lengths(&[("name", Some(&name)), ("dag_id", dag_id.as_ref())])?;
        let now = self.clock.now();
        if has_expired(expires_at, now) {
            return Err(ApiError::invalid("body", "expires_at", "That time has already passed."));
        }
        let owner = self.record(&username).await?.ok_or_else(|| no_such_user(&username))?;
        if dag_id.is_some() && owner.account.role < Role::Operator {
            return Err(ApiError::bad_request(format!(
                "'{username}' is a viewer, and cannot trigger a DAG."
            )));
        }
        let id = format!("{:0ID_DIGITS$x}", rand::random::<u64>());
        let secret = format!("{TOKEN_PREFIX}{id}{}", random_text::<32>());
        let token = Token { id, name, username, dag_id, created_at: now.into(), expires_at };
        let hash = blake3::hash(secret.as_bytes()).into();
        let record = TokenRecord { token, user_identity: owner.identity, hash };
        let _ = self.put(&record.token.key(), &record, Condition::Always).await?;
        Ok((record.token, secret))
    }

    pub async fn revoke_token(&self, caller: &User, id: &str) -> Result<()> {
        let record = self.token_record(id).await?;
        let token = record.ok_or_else(|| ApiError::not_found("There is no token with that id."))?.token;
        caller.require(role_to_manage(caller, &token.username))?;
        Ok(self.store.delete_many(vec![token.key()]).await?)
    }

    async fn token_record(&self, id: &str) -> Result<Option<TokenRecord>> {
        if id.len() == ID_DIGITS { self.read(&Key::new(TOKENS, id)).await } else { Ok(None) }
    }

    pub(super) async fn token_user(&self, secret: &str) -> Result<Option<User>> {
        let id = secret.strip_prefix(TOKEN_PREFIX).and_then(|rest| rest.get(..ID_DIGITS)).unwrap_or_default();
        let Some(TokenRecord { token, user_identity, hash }) = self.token_record(id).await? else {
            return Ok(None);
        };
        // A `Hash` compares in constant time.
        if blake3::hash(secret.as_bytes()) != hash || has_expired(token.expires_at, self.clock.now()) {
            return Ok(None);
        }
        let owner = self.record(&token.username).await?.filter(|owner| owner.identity == user_identity);
        Ok(owner.map(|owner| User { confined_to: token.dag_id.map(Into::into), ..owner.user() }))
    }
}

fn role_to_manage(caller: &User, owner: &str) -> Role {
    if caller.name == owner { Role::Operator } else { Role::Admin }
}

fn has_expired(expires_at: Option<Instant>, now: Time) -> bool {
    expires_at.is_some_and(|expiry| expiry.0 <= now)
}
