//! Checks a run's `conf` against its DAG's params.

use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::model::Param;
use serde_json::{Map, Value};

use crate::{Error, Result};

/// `given` must be an object within the limit, and each param must have a valid value from it or by default.
pub fn check_params(params: &[Param], given: Option<&Json>) -> Result<()> {
    let invalid = |message: String| Err(Error::Invalid(message));
    let bytes = given.map_or(0, |given| given.text().len());
    if bytes > limits::CONF_BYTES {
        return invalid(format!("conf has {bytes} bytes, and the limit is 256 KiB"));
    }
    let Ok(given) = given.map(Json::read::<Map<String, Value>>).transpose() else {
        return invalid("conf must be a JSON object".to_owned());
    };
    for param in params {
        let name = &param.name;
        let value = match given.as_ref().and_then(|given| given.get(name)) {
            Some(value) => value.clone(),
            None if param.required => {
                return invalid(format!("param '{name}' has no default, so conf must give it"));
            }
            None => param.value.read().unwrap_or_default(),
        };
        let Some(schema) = param.schema.as_ref().and_then(|schema| schema.read::<Value>().ok()) else {
            continue;
        };
        // Python's format checks are laxer than the standard's, and Airflow's are the ones that DAGs rely on.
        let options = jsonschema::options().should_validate_formats(true);
        let options =
            UNCHECKED_FORMATS.iter().fold(options, |options, name| options.with_format(*name, |_| true));
        match options
            .build(&schema)
            .map(|validator| validator.validate(&value).map_err(|error| error.to_string()))
        {
            Ok(Ok(())) => {}
            Ok(Err(problem)) => return invalid(format!("param '{name}' is invalid: {problem}")),
            Err(error) => {
                return invalid(format!("param '{name}' has a schema that cannot be used: {error}"));
            }
        }
    }
    Ok(())
}

const UNCHECKED_FORMATS: [&str; 4] = ["time", "duration", "uri", "hostname"];
