//! Signing in with a password, and the signed tokens that it earns.

use anyhow::Context;
use jsonwebtoken::{DecodingKey, EncodingKey, Header, Validation};
use leeward_core::time::{Span, Time};
use serde::{Deserialize, Serialize};

use super::users::{UserRecord, no_such_user, user_key};
use super::{Accounts, User, random_text};
use crate::error::{ApiError, Result};
use crate::origin::Origin;

const LIFETIME: Span = Span::seconds(24 * 3600);
/// Past so many sign-outs in a lifetime, all of the user's sessions end, which keeps the record small.
const SIGN_OUTS_KEPT: usize = 100;

pub struct Session {
    pub token: String,
    pub user: User,
    pub expires_at: Time,
}

#[derive(Serialize, Deserialize)]
struct Claims {
    sub: String,
    jti: String,
    iat: i64,
    exp: i64,
    generation: String,
}

impl UserRecord {
    pub(super) fn end_sessions(&mut self) {
        self.generation = random_text::<12>();
        self.signed_out.clear();
    }
}

impl Accounts {
    pub async fn sign_in(&self, username: &str, password: &str, origin: &Origin) -> Result<Session> {
        let record = self.check_password(username, password, origin).await?;
        let (user, now) = (record.user(), self.clock.now());
        let expires_at = now + LIFETIME;
        let claims = Claims {
            sub: record.account.username,
            jti: random_text::<12>(),
            iat: now.timestamp(),
            exp: expires_at.timestamp(),
            generation: record.generation,
        };
        let key = EncodingKey::from_secret(self.signing_key().await?);
        let token = jsonwebtoken::encode(&Header::default(), &claims, &key).context("signing a session")?;
        Ok(Session { token, user, expires_at })
    }

    pub(super) async fn check_password(
        &self,
        username: &str,
        password: &str,
        origin: &Origin,
    ) -> Result<UserRecord> {
        let counters = self.counters(username, origin).await?;
        // Even a remembered password is throttled: otherwise guesses could go on at no cost.
        let ((), record) = tokio::try_join!(self.refuse_if_throttled(&counters), self.record(username))?;
        let record = match record {
            Some(record) if self.passwords.matched_before(&record.password_hash, password) => {
                return Ok(record);
            }
            other => other,
        };
        let _turn = self.passwords.turn.lock().await;
        // The attempts that were ahead in the queue may have used up the allowance.
        self.refuse_if_throttled(&counters).await?;
        let hash = record.as_ref().map(|record| record.password_hash.as_str());
        let matches = self.passwords.matches(hash, password).await?;
        if let Some(record) = record.filter(|_| matches) {
            return Ok(record);
        }
        self.count_failure(&counters).await?;
        Err(ApiError::unauthorized("The username or password is wrong."))
    }

    async fn claims(&self, token: &str) -> Result<Option<Claims>> {
        let key = DecodingKey::from_secret(self.signing_key().await?);
        let mut validation = Validation::default();
        // The library would read the system's clock and not ours.
        validation.validate_exp = false;
        let claims = jsonwebtoken::decode::<Claims>(token, &key, &validation).ok().map(|data| data.claims);
        Ok(claims.filter(|claims| self.clock.now().timestamp() < claims.exp))
    }

    pub(super) async fn session_user(&self, token: &str) -> Result<Option<User>> {
        let Some(claims) = self.claims(token).await? else { return Ok(None) };
        let is_live = |record: &UserRecord| {
            record.generation == claims.generation && !record.signed_out.contains_key(&claims.jti)
        };
        Ok(self.record(&claims.sub).await?.filter(is_live).map(|record| record.user()))
    }

    pub(super) async fn end_session(&self, token: &str) -> Result<()> {
        let (Some(claims), Some(_)) = (self.claims(token).await?, self.session_user(token).await?) else {
            return Ok(());
        };
        let now = self.clock.now().timestamp();
        let end = |stored: Option<UserRecord>| {
            let mut record = stored.ok_or_else(|| no_such_user(&claims.sub))?;
            record.signed_out.retain(|_, expiry| now < *expiry);
            record.signed_out.insert(claims.jti.clone(), claims.exp);
            if record.signed_out.len() > SIGN_OUTS_KEPT {
                record.end_sessions();
            }
            Ok(record)
        };
        self.update(&user_key(&claims.sub)?, end).await.map(drop)
    }
}
