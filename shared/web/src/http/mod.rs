//! What every route shares. A handler's signature says what it reads and answers, and from that one
//! source come the parsing, the checks and the OpenAPI document.

mod body;
mod call;
mod filter;
mod listing;
mod openapi;
mod query;
mod reply;
mod routes;
mod values;

pub(crate) use self::body::{Body, parse_json, zoned};
pub(crate) use self::call::{Call, Input, Raw};
pub(crate) use self::filter::{Cell, Kind, Use};
pub(crate) use self::listing::{Batch, Fields, Listed, Listing};
pub(crate) use self::openapi::{Operation, document};
pub(crate) use self::query::{FromQuery, QueryString, query};
pub(crate) use self::reply::{Created, NoContent, Output, Page, Plural, json_response};
pub(crate) use self::routes::{Access, Route, Routes};
pub use self::values::Instant;
pub(crate) use self::values::{Any, Object, number_for, uuid_for};
