//! Works out the arguments of one instance of a native task: its share of the map, and its templates.

use anyhow::{Context, anyhow, bail};
use leeward_core::json::Json;
use leeward_core::limits;
use leeward_core::model::NativeCall;
use serde_json::Value;

use crate::Workplace;
use crate::catalog::{Kind, Operator};
use crate::spec::{DagSpec, Fields, Source, TaskSpec};
use crate::template::{self, Fault, Mode, Scene, is_template};

/// The name under `expand` that gives templates a value in place of setting an argument.
pub const ITEM: &str = "item";

pub struct Rendered {
    pub arguments: Fields,
    /// The template fields, for display.
    pub shown: Json,
}

pub async fn render(
    call: &NativeCall,
    spec: &TaskSpec,
    scene: &mut Scene,
    place: &Workplace,
) -> Result<Rendered, Fault> {
    let operator =
        Operator::named(&call.operator).with_context(|| format!("no operator '{}'", call.operator))?;
    let mut written: Fields = call.arguments.read().map_err(anyhow::Error::from)?;
    let mut arguments = Fields::new();
    share_of_map(spec, scene, &mut written, &mut arguments).await?;
    scene.item = match written.shift_remove(ITEM) {
        Some(item) => Some(scene.render(&expand(&item, true, scene, place).await?, Mode::Whole).await?),
        None => arguments.shift_remove(ITEM),
    };
    for (name, value) in &mut arguments {
        *value = template::plain(value).map_err(|fault| about(name, fault))?;
    }
    let factory_command =
        written.get("bash_command").filter(|_| !spec.short).and_then(|it| it.read::<String>().ok());
    for (name, source) in written {
        if arguments.contains_key(&name) {
            continue;
        }
        let mode = mode_of(operator, spec, &name, &source);
        let mut value = match (&*name, &factory_command) {
            ("bash_command", Some(command)) => Json::of(&place.expand_in_command(command)),
            ("bash_command", None) => source,
            _ => expand(&source, mode.is_some(), scene, place).await?,
        };
        if let Some(mode) = mode.filter(|_| name != "check") {
            if let Some((_, endings)) = operator.file.filter(|(argument, _)| *argument == name) {
                value = from_file(value, endings, scene, place)?;
            }
            let is_body = ["json", "conf"].contains(&&*name) || (name == "payload" && spec.short);
            let is_by_hand =
                is_body && value.read().is_ok_and(|text: String| !template::is_expression(&text));
            value = scene.render(&value, mode).await.map_err(|fault| about(&name, fault))?;
            if is_by_hand {
                check_json(&name, &value)?;
            }
        }
        arguments.insert(name, value);
    }
    let fields = operator.keys().filter(|(name, kind, _)| kind.is_rendered() || *name == "if");
    let shown: Fields = fields
        .map(|(name, ..)| ((*name).into(), arguments.get(*name).cloned().unwrap_or_default()))
        .collect();
    if let Some(command) = factory_command {
        lend_variables(&command, &mut arguments, place);
    }
    Ok(Rendered { shown: Json::of(&shown), arguments })
}

fn about(name: &str, fault: Fault) -> Fault {
    match fault {
        Fault::Wrong(problem) => Fault::Wrong(format!("cannot render {name}: {problem}")),
        Fault::NeedsPython(feature) => Fault::NeedsPython(format!("in {name}, {feature}")),
    }
}

/// The value's text, if it is one that begins as an object or a list does.
pub fn text_like_json(value: &Json) -> Option<String> {
    value.read::<String>().ok().filter(|text| text.trim_start().starts_with(['{', '[']))
}

/// Text that was written to look like an object or a list must be one, or it would be sent as text.
fn check_json(name: &str, rendered: &Json) -> anyhow::Result<()> {
    match text_like_json(rendered).map(|text| Json::parse(&text)) {
        Some(Err(error)) => {
            bail!("{name} is not valid JSON ({error}); write it as a map, which needs no quoting")
        }
        _ => Ok(()),
    }
}

/// Under dag-factory, a command has the variables that it names even where `env` replaces its environment.
fn lend_variables(command: &str, arguments: &mut Fields, place: &Workplace) {
    let Some(Ok(mut own)) = arguments.get("env").map(Json::read::<Fields>) else { return };
    for (name, value) in place.named_in(command) {
        own.entry(name.into()).or_insert_with(|| Json::of(&value));
    }
    arguments.insert("env".into(), Json::of(&own));
}

/// `None` for an argument that is no template. A `check` is one, but waits for its response.
pub fn mode_of(operator: &Operator, spec: &TaskSpec, name: &str, source: &Json) -> Option<Mode> {
    match operator.kind_of(name)? {
        Kind::Condition => Some(Mode::Truth),
        // Airflow's own operator takes a Lambda payload only as text, so a map has no meaning to keep.
        Kind::Payload if spec.short || (name == "payload" && !source.text().starts_with('"')) => {
            Some(Mode::Whole)
        }
        kind => kind.is_rendered().then_some(Mode::Text),
    }
}

/// A literal item joins the `written` arguments, and one from an XCom the `settled` ones, which are not rendered.
async fn share_of_map(
    spec: &TaskSpec,
    scene: &Scene,
    written: &mut Fields,
    settled: &mut Fields,
) -> anyhow::Result<()> {
    let index = scene.launch.task.as_ref().map_or(0, |attempt| attempt.map_index);
    let mut rest = usize::try_from(index).unwrap_or(0);
    let named = spec.expand.iter().map(|(name, source)| (Some(name), source));
    let sources: Vec<_> = named.chain(spec.expand_kwargs.iter().map(|source| (None, source))).collect();
    for (at, (name, source)) in sources.into_iter().enumerate().rev() {
        let (item, target) = match (source, &scene.host) {
            (Source::Literal(items), _) => {
                let item = items.get(rest % items.len().max(1)).context("the task is mapped over nothing")?;
                rest /= items.len();
                (item.clone(), &mut *written)
            }
            (Source::Xcom { task, key }, Some(host)) => {
                let length = if at == 0 { usize::MAX } else { host.map_length(task, key).await?.max(1) };
                let item = host.map_item(task, key, rest % length).await?;
                rest /= length;
                (item, &mut *settled)
            }
            (Source::Xcom { task, .. }, None) => {
                bail!("the task is mapped over '{task}', which has not run")
            }
        };
        match name {
            Some(name) => drop(target.insert(name.clone(), item)),
            None => target.extend(item.read::<Fields>().context("each item of expand_kwargs must be a map")?),
        }
    }
    Ok(())
}

/// This is done for each run, not when the file is loaded, so that no secret ends up in a stored definition.
async fn expand(source: &Json, rendered: bool, scene: &Scene, place: &Workplace) -> anyhow::Result<Json> {
    fn walk(value: &mut Value, rendered: bool, place: &Workplace) {
        match value {
            Value::String(text) => *text = place.expand(text, rendered).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| walk(item, rendered, place)),
            Value::Object(entries) => {
                for (key, mut item) in std::mem::take(entries) {
                    walk(&mut item, rendered, place);
                    entries.insert(place.expand(&key, false).into_owned(), item);
                }
            }
            _ => {}
        }
    }
    if !source.text().contains('$') {
        return Ok(source.clone());
    }
    if let Some(host) = &scene.host {
        for name in place.unset_in(source.text()) {
            host.log(format!("${name} is not set in the environment, so it stays as it is\n").as_bytes())
                .await;
        }
    }
    let mut value = source.read()?;
    walk(&mut value, rendered, place);
    Ok(Json::of(&value))
}

fn from_file(value: Json, endings: &[&str], scene: &Scene, place: &Workplace) -> anyhow::Result<Json> {
    let named =
        value.read::<String>().ok().filter(|text| endings.iter().any(|ending| text.ends_with(ending)));
    let Some(name) = named else { return Ok(value) };
    let folders = DagSpec::of(&scene.graph.def)?.folders;
    let inside = !name.split('/').any(|part| part == "..") && !is_template(&name);
    let mut paths = folders.iter().map(|folder| place.root.join(folder).join(name.trim_start_matches('/')));
    let path = paths.find(|path| inside && path.is_file()).ok_or_else(|| {
        anyhow!(
            "{name:?} ends like the name of a template file, and there is none in {}; \
             to use it as it is, end it with a space",
            folders.join(" or ")
        )
    })?;
    anyhow::ensure!(
        path.metadata()?.len() <= limits::RENDERED_BYTES as u64,
        "{name} is too large for a template"
    );
    let content = std::fs::read(&path).with_context(|| format!("cannot read {name}"))?;
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&content);
    anyhow::ensure!(!malformed, "{name} is not UTF-8");
    Ok(Json::of(&text))
}
