//! Tasks that wait for the outside: a person's answer, or a callback that carries a token.

use leeward_core::json::Json;
use leeward_core::run::Run;
use leeward_core::time::Time;
use leeward_core::turn::Approval;
use leeward_engine::service::ApprovalAnswer;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::dags::{self, DagVersion};
use super::instances::{
    INSTANCE, Index, Row, TASK_STATE, TaskInstance, place_fields, search, version, with_versions,
};
use super::runs::RUN;
use super::{OPERATOR, VIEWER};
use crate::error::{ApiError, Result};
use crate::http::Kind::{self, Bool, Text};
use crate::http::Use::{Is, Range, Search, Sort};
use crate::http::{
    Access, Any, Body, Call, Cell, Fields, Input, Instant, Listed, Listing, NoContent, Object, Operation,
    Page, Plural, Raw, Routes,
};

pub fn routes(routes: &mut Routes) {
    routes.add(&format!("GET {RUN}/hitlDetails"), VIEWER, get_hitl_details);
    routes.add(&format!("GET {INSTANCE}/{{map_index}}/hitlDetails"), VIEWER, get_hitl_detail);
    routes.add(&format!("PATCH {INSTANCE}/{{map_index}}/hitlDetails"), OPERATOR, update_hitl_detail);
    routes.add("POST signals/{token}", Access::Public, post_signal);
}

struct Question {
    row: Row,
    asked: Approval,
    answer: Option<ApprovalAnswer>,
}

impl Question {
    fn of(row: Row) -> Option<Self> {
        let answer = row.instance.answer.as_ref().and_then(|answer| answer.read().ok());
        Some(Self { asked: *row.instance.approval.clone()?, answer, row })
    }

    fn created_at(&self) -> Time {
        self.row.instance.started_at.unwrap_or(self.row.run.info.queued_at)
    }

    fn responder(&self) -> Cell<'_> {
        self.answer.as_ref().map(|answer| &answer.responded_by).into()
    }
}

impl AsRef<Row> for Question {
    fn as_ref(&self) -> &Row {
        &self.row
    }
}

impl Listed for Question {
    const ORDER: &[&str] = &["created_at"];

    fn fields() -> Fields<Self> {
        place_fields::<Self>()
            .with("ti_id", &[Sort], |question| question.created_at().into())
            .with("created_at", &[Sort, Range(Kind::Time)], |question| question.created_at().into())
            .with("state", &[Is(TASK_STATE)], |question| question.row.state_cell())
            .with("subject", &[Sort], |question| (&question.asked.subject).into())
            .with("subject_search", &[Search], |question| (&question.asked.subject).into())
            .with("body_search", &[Search], |question| question.asked.body.as_ref().into())
            .with("response_received", &[Is(Bool)], |question| question.answer.is_some().into())
            .with("responded_at", &[Sort], |question| {
                question.answer.as_ref().map(|answer| answer.responded_at).into()
            })
            .with("responded_by_user_id", &[Is(Text)], Question::responder)
            .with("responded_by_user_name", &[Is(Text)], Question::responder)
    }
}

#[derive(Serialize, ToSchema)]
struct Person {
    id: String,
    name: String,
}

impl From<String> for Person {
    fn from(name: String) -> Self {
        Self { id: name.clone(), name }
    }
}

#[derive(Serialize, ToSchema)]
struct HitlDetail {
    options: Vec<String>,
    subject: String,
    body: Option<String>,
    defaults: Option<Vec<String>>,
    multiple: bool,
    params: Object,
    assigned_users: Vec<Person>,
    created_at: Instant,
    responded_by_user: Option<Person>,
    responded_at: Option<Instant>,
    chosen_options: Option<Vec<String>>,
    params_input: Object,
    response_received: bool,
    task_instance: TaskInstance,
}

impl Plural for HitlDetail {
    const PLURAL: &str = "hitl_details";
}

impl HitlDetail {
    fn of((question, version): (Question, DagVersion)) -> Self {
        let created_at = question.created_at().into();
        let Question { row, asked, answer } = question;
        Self {
            options: asked.options,
            subject: asked.subject,
            body: asked.body,
            defaults: asked.defaults,
            multiple: asked.multiple,
            params: Object(Json::of(&dags::params(&asked.params))),
            assigned_users: asked.users.into_iter().map(Person::from).collect(),
            created_at,
            responded_by_user: answer.as_ref().map(|answer| answer.responded_by.clone().into()),
            responded_at: answer.as_ref().map(|answer| answer.responded_at.into()),
            chosen_options: answer.as_ref().map(|answer| answer.chosen_options.clone()),
            response_received: answer.is_some(),
            params_input: answer.map(|answer| answer.params_input).into(),
            task_instance: TaskInstance::of(&row, version),
        }
    }
}

async fn get_hitl_details(call: Call, listing: Listing<Question>) -> Result<Page<HitlDetail>> {
    // A question that was left unanswered when its run ended can no longer be answered.
    let only_open = !listing.admits(&["response_received"], &true.into());
    let look = |run: &Run| {
        let asking = run.instances().filter(|(.., instance)| instance.approval.is_some());
        let keys: Vec<_> =
            asking.map(|(task, index, _)| (run.graph().task(task).task_id.clone(), index)).collect();
        Row::at(run, &keys).into_iter().filter_map(Question::of).collect()
    };
    Ok(with_versions(&call, search(&call, &listing, only_open, look).await?).await?.map(HitlDetail::of))
}

async fn question(call: &Call) -> Result<Question> {
    let row = Index { map_index: None }.row(call).await?;
    Question::of(row)
        .ok_or_else(|| ApiError::not_found(format!("The task '{}' has asked nothing.", call.task_id())))
}

async fn get_hitl_detail(call: Call, (): ()) -> Result<HitlDetail> {
    let question = question(&call).await?;
    let version = version(&call, &question.row).await?;
    Ok(HitlDetail::of((question, version)))
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct Choice {
    chosen_options: Vec<String>,
    params_input: Option<Object>,
}

#[derive(Serialize, ToSchema)]
struct Answered {
    responded_by: Person,
    responded_at: Instant,
    chosen_options: Vec<String>,
    params_input: Object,
}

async fn update_hitl_detail(call: Call, Body(choice): Body<Choice>) -> Result<Answered> {
    let row = question(&call).await?.row;
    let answer = ApprovalAnswer {
        chosen_options: choice.chosen_options,
        params_input: choice.params_input.unwrap_or_default().0,
        responded_by: call.user.name.clone(),
        responded_at: call.engine().now(),
    };
    call.engine().answer_approval(&row.run.info.key, &row.key(), answer.clone()).await?;
    Ok(Answered {
        responded_by: answer.responded_by.into(),
        responded_at: answer.responded_at.into(),
        chosen_options: answer.chosen_options,
        params_input: Object(answer.params_input),
    })
}

/// Any JSON at all.
struct Payload(Json);

impl Input for Payload {
    fn read(raw: &mut Raw) -> Result<Self> {
        serde_json::from_slice(&raw.take_body())
            .map(Self)
            .map_err(|error| ApiError::bad_request(error.to_string()))
    }

    fn describe(operation: &mut Operation) {
        operation.body = Some(operation.schema::<Any>());
    }
}

/// The token is the credential, and names the task.
async fn post_signal(call: Call, Payload(payload): Payload) -> Result<NoContent> {
    call.engine().signal(call.path("token"), payload).await?;
    Ok(NoContent)
}
