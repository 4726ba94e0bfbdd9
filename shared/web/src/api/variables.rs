//! Variables. Secret values are masked everywhere but in an admin's export.

use async_trait::async_trait;
use leeward_engine::vault::masking::{mask_variable, unmask};
use leeward_engine::vault::{self};
use serde::{Deserialize, Serialize};
use serde_with::rust::double_option;
use utoipa::ToSchema;

use super::bulk::{Bulk, BulkResult, Entity};
use super::{ADMIN, OPERATOR, Unsupported, UpdateMask, check_name, delete_secret, secret};
use crate::error::{ApiError, Result};
use crate::http::Kind::Text;
use crate::http::Use::{Is, Pattern, Sort};
use crate::http::{Any, Body, Call, Created, Fields, Listed, Listing, NoContent, Page, Plural, Routes};

pub fn routes(routes: &mut Routes) {
    routes.add("GET variables", OPERATOR, get_variables).and_v1();
    routes.add("POST variables", OPERATOR, post_variable).and_v1();
    routes.add("PATCH variables", OPERATOR, bulk_variables);
    routes.add("GET variables/{*variable_key}", OPERATOR, get_variable).and_v1();
    routes.add("PATCH variables/{*variable_key}", OPERATOR, patch_variable).and_v1();
    routes.add("DELETE variables/{*variable_key}", OPERATOR, delete_variable).and_v1();
    routes.add("GET export/variables", ADMIN, export_variables).audited();
}

#[derive(Serialize, ToSchema)]
struct Variable {
    key: String,
    value: String,
    description: Option<String>,
    is_encrypted: bool,
    team_name: Option<String>,
}

impl Plural for Variable {
    const PLURAL: &str = "variables";
}

impl Variable {
    fn plain(vault::Variable { key, value, description }: vault::Variable) -> Self {
        Self { key, value, description, is_encrypted: true, team_name: None }
    }

    fn masked(stored: vault::Variable) -> Self {
        Self::plain(vault::Variable { value: mask_variable(&stored.key, &stored.value), ..stored })
    }
}

impl Listed for vault::Variable {
    const ORDER: &[&str] = &["key"];

    fn fields() -> Fields<Self> {
        Fields::<Self>::new()
            .with("id", &[Sort], |variable| (&variable.key).into())
            .with("key", &[Sort], |variable| (&variable.key).into())
            .with("description", &[Sort], |variable| variable.description.as_ref().into())
            .with("variable_key", &[Is(Text), Pattern], |variable| (&variable.key).into())
    }
}

async fn get_variables(call: Call, listing: Listing<vault::Variable>) -> Result<Page<Variable>> {
    Ok(listing.page(call.engine().vault().list().await?).map(Variable::masked))
}

async fn export_variables(call: Call, listing: Listing<vault::Variable>) -> Result<Page<Variable>> {
    Ok(listing.page(call.engine().vault().list().await?).map(Variable::plain))
}

async fn get_variable(call: Call, (): ()) -> Result<Variable> {
    secret(&call, call.path("variable_key")).await.map(Variable::masked)
}

#[derive(Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct VariableBody {
    key: String,
    /// A value that is not a string is stored as its JSON.
    value: Any,
    #[serde(default, with = "double_option")]
    description: Option<Option<String>>,
    #[serde(default, rename = "team_name")]
    _team_name: Unsupported,
}

impl VariableBody {
    fn text(&self) -> String {
        self.value.0.read().unwrap_or_else(|_| self.value.0.text().to_owned())
    }

    fn into_stored(self) -> vault::Variable {
        vault::Variable { value: self.text(), key: self.key, description: self.description.flatten() }
    }

    async fn apply(self, call: &Call, mask: &UpdateMask) -> Result<vault::Variable> {
        mask.check("value description")?;
        let mut stored: vault::Variable = secret(call, &self.key).await?;
        mask.assign("value", Some(unmask(&self.text(), &stored.value)), &mut stored.value);
        mask.assign("description", self.description, &mut stored.description);
        call.engine().vault().set(&stored).await?;
        Ok(stored)
    }
}

async fn post_variable(call: Call, Body(body): Body<VariableBody>) -> Result<Created<Variable>> {
    body.check()?;
    call.remark("variable_key", &body.key);
    let variable = body.into_stored();
    // Airflow 2 replaces a Variable that exists, and scripts for it rely on that.
    let vault = call.engine().vault();
    if call.is_v1 {
        vault.set(&variable).await?
    } else {
        vault.create(&variable).await?
    }
    Ok(Created(Variable::masked(variable)))
}

async fn patch_variable(
    call: Call,
    (mask, Body(body)): (UpdateMask, Body<VariableBody>),
) -> Result<Variable> {
    if body.key != call.path("variable_key") {
        return Err(ApiError::bad_request("The key in the body is not the one in the path."));
    }
    body.apply(&call, &mask).await.map(Variable::masked)
}

async fn delete_variable(call: Call, (): ()) -> Result<NoContent> {
    delete_secret::<vault::Variable>(&call, call.path("variable_key")).await
}

#[async_trait]
impl Entity for VariableBody {
    fn named(key: String) -> Self {
        Self { key, ..Self::default() }
    }

    fn name(&self, _: &Call) -> String {
        self.key.clone()
    }

    fn check(&self) -> Result<()> {
        check_name("key", &self.key)
    }

    async fn exists(&self, call: &Call) -> Result<bool> {
        ApiError::found(secret::<vault::Variable>(call, &self.key).await)
    }

    async fn create(self, call: &Call) -> Result<()> {
        Ok(call.engine().vault().set(&self.into_stored()).await?)
    }

    async fn update(self, call: &Call, mask: &UpdateMask) -> Result<()> {
        self.apply(call, mask).await.map(drop)
    }

    async fn delete(self, call: &Call) -> Result<()> {
        delete_secret::<vault::Variable>(call, &self.key).await.map(drop)
    }
}

async fn bulk_variables(call: Call, bulk: Bulk<VariableBody>) -> Result<BulkResult> {
    bulk.apply(&call).await
}
