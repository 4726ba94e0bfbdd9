//! Decides what runs a task, and compiles the operator's own arguments.

use std::sync::LazyLock;

use leeward_core::json::Json;
use leeward_core::model::{Body, Length, NativeCall, TaskCallbacks};
use leeward_core::turn::RETURN_VALUE;
use regex::Regex;
use serde_json::json;

use super::document::{Entries, Entry, Node, Result};
use super::edges::{Draft, Links, Target};
use super::keys;
use super::task::Surroundings;
use super::typing::timedelta;
use crate::arguments::ITEM;
use crate::catalog::{Kind, OPERATORS, Operator};
use crate::spec::{Fields, Source, TaskSpec};
use crate::suggest;
use crate::template::pattern;

const PYTHON_OPERATOR: &str = "airflow.providers.standard.operators.python.PythonOperator";

pub struct Call<'a> {
    pub draft: &'a Draft,
    pub around: &'a Surroundings<'a>,
    /// What the task and the defaults say, other than the settings that every task has.
    pub own: Entries,
    pub defaults: Entries,
    pub links: Links,
    pub spec: TaskSpec,
}

impl Call<'_> {
    pub fn compile(mut self) -> Result<(Links, TaskSpec)> {
        let (source, body) = (self.around.source, &self.draft.body);
        let written = match (body.get("operator"), body.get("decorator")) {
            (Some(_), Some(second)) => return second.at.refuse("give an operator or a decorator, not both"),
            (Some(written), None) | (None, Some(written)) => source.expand(written),
            (None, None) => {
                self.refuse_slips(["operator", "decorator"].into_iter())?;
                return self.draft.at.refuse("it needs an operator");
            }
        };
        self.spec.decorator = body.get("decorator").is_some();
        let name = Some(written.text()?).filter(|&name| name != "python").unwrap_or(PYTHON_OPERATOR);
        let class = name.rsplit('.').next().unwrap_or(name);
        self.links.task.operator = if self.spec.decorator { format!("@{class}") } else { class.into() };
        self.spec.short = !name.contains('.');
        let native = if self.spec.short { Operator::named(name) } else { Operator::standing_in_for(name) };
        self.spec.class =
            if self.spec.short { native.and_then(|operator| operator.fallback) } else { Some(name) }
                .map(String::from);
        let native = match native {
            None if self.spec.short => {
                let names = OPERATORS.iter().map(|operator| operator.name).chain(["python"]);
                let hint = suggest::hint(name.trim_end_matches("Operator"), names);
                return written
                    .at
                    .refuse(format!("'{name}' is neither a short name nor an import path{hint}"));
            }
            Some(operator) => match self.argument_for_python(operator) {
                None => Some(operator),
                Some(_) if self.spec.class.is_some() => None,
                Some((key, entry)) => {
                    return entry
                        .key_at
                        .refuse(format!("'{key}' needs Python: name the operator by its import path"));
                }
            },
            None => None,
        };
        self.mapping(native)?;
        match native {
            Some(operator) => self.native(operator)?,
            None => self.python()?,
        }
        Ok((self.links, self.spec))
    }

    fn expanded(&self) -> impl Iterator<Item = (&std::rc::Rc<str>, &Entry)> {
        self.draft.body.get("expand").and_then(|expand| expand.map().ok()).into_iter().flatten()
    }

    /// The first argument that the native operator cannot honour, though Airflow's class can.
    fn argument_for_python(&self, operator: &Operator) -> Option<(&std::rc::Rc<str>, &Entry)> {
        self.own.iter().chain(&self.defaults).chain(self.expanded()).find(|(key, entry)| {
            match operator.kind_of(key) {
                Some(Kind::Duration | Kind::Minutes) => false,
                Some(_) => entry.value.holds_object(),
                None => {
                    let mut names = operator.python_only().chain(keys::TASK_PYTHON_ONLY.iter().copied());
                    names.any(|name| name == &***key) && !entry.value.is_off()
                }
            }
        })
    }

    /// Refuses a key that is nearly one of `names`, where unknown keys must otherwise be let through.
    fn refuse_slips(&self, names: impl Iterator<Item = &'static str> + Clone) -> Result<()> {
        Self::refuse_slips_in(&self.own, names)
    }

    fn refuse_slips_in(entries: &Entries, names: impl Iterator<Item = &'static str> + Clone) -> Result<()> {
        for (key, entry) in entries {
            let slips = if key.len() > 10 { 2 } else { usize::from(key.len() > 5) };
            let close = |name: &&str| {
                name.len().abs_diff(key.len()) <= slips
                    && (1..=slips).contains(&strsim::osa_distance(name, key))
            };
            if let Some(meant) = names.clone().find(close) {
                return entry.key_at.refuse(format!("unknown key '{key}'; did you mean '{meant}'?"));
            }
        }
        Ok(())
    }

    fn kind(operator: &Operator, key: &str, entry: &Entry) -> Result<Option<Kind>> {
        match operator.kind_of(key) {
            None if keys::is_task_setting(key) => {
                entry.key_at.refuse(format!("'{key}' is the same for every instance, and cannot be mapped"))
            }
            None if !keys::is_passed_over(key, operator) => {
                let general = keys::names(keys::TASK)
                    .chain(keys::names(keys::TASK_STRUCTURE))
                    .chain(keys::TASK_CALLBACKS.iter().copied());
                // Other tools have these words for it.
                let is_edge = ["depends_on", "needs", "requires", "after", "upstream"].contains(&key);
                let meant = if is_edge { "dependencies" } else { key };
                let hint = suggest::hint(meant, operator.keys().map(|(name, ..)| *name).chain(general));
                entry.key_at.refuse(format!("unknown key '{key}' for the operator {}{hint}", operator.name))
            }
            kind => Ok(kind),
        }
    }

    fn argument(&self, key: &str, node: &Node, kind: Kind) -> Result<Json> {
        if kind.is_rendered() && self.around.checks_templates {
            node.check_templates().map_err(|problem| problem.about(key))?;
        }
        let expanded =
            (!kind.is_rendered() && kind != Kind::Options).then(|| self.around.source.expand(node));
        expanded.as_ref().unwrap_or(node).argument(kind).map_err(|problem| problem.about(key))
    }

    fn native(&mut self, operator: &Operator) -> Result<()> {
        Self::refuse_slips_in(&self.defaults, keys::names(keys::TASK))?;
        // A default Connection is for `endpoint`. Its login must not follow a task to an address of its own.
        if self.own.get("url").is_some_and(|url| !url.value.is_null()) || self.spec.expand.contains_key("url")
        {
            self.defaults.shift_remove("http_conn_id");
        }
        let mode = self.own.get("mode").or(self.defaults.get("mode")).filter(|_| operator.waits);
        self.spec.reschedules = match mode.map(|mode| (&mode.value, mode.value.text())) {
            None | Some((_, Ok("poke"))) => false,
            Some((_, Ok("reschedule"))) => true,
            Some((mode, _)) => return mode.expected("poke or reschedule"),
        };
        let mut arguments = Fields::new();
        let applicable = self
            .defaults
            .iter()
            .filter(|(key, _)| operator.kind_of(key).is_some() && !self.spec.expand.contains_key(&***key));
        for (key, entry) in applicable.chain(&self.own) {
            match Self::kind(operator, key, entry)? {
                Some(kind) if !entry.value.is_null() || kind == Kind::Codes => {
                    arguments.insert(key.to_string(), self.argument(key, &entry.value, kind)?);
                }
                _ => {}
            }
        }
        for choices in operator.required.iter().filter(|_| self.spec.expand_kwargs.is_none()) {
            let given = choices
                .iter()
                .filter(|&&name| arguments.contains_key(name) || self.spec.expand.contains_key(name));
            match (given.count(), choices.len()) {
                (1, _) => {}
                (_, 1) => return self.draft.at.refuse(format!("it needs {}", choices[0])),
                _ => return self.draft.at.refuse(format!("it needs exactly one of {}", choices.join(", "))),
            }
        }
        for arm in ["then", "else"] {
            let Some(entry) = self.own.get(arm) else { continue };
            let outline = self.around.outline;
            let targets = entry
                .value
                .one_or_many()
                .iter()
                .map(|name| outline.find(name.text()?, &name.at))
                .collect::<Result<Vec<_>>>()?;
            arguments.insert(
                arm.into(),
                Json::of(&targets.iter().map(|&target| &outline.draft(target).id).collect::<Vec<_>>()),
            );
            self.links.after.extend(targets);
        }
        let task = &mut self.links.task;
        let fields: Vec<_> =
            operator.keys().filter(|(_, kind, _)| kind.is_rendered()).map(|key| key.0).collect();
        task.details.insert("template_fields".into(), Json::of(&fields));
        let idle =
            operator.name == "empty" && task.outlets.is_empty() && task.callbacks == TaskCallbacks::default();
        task.body = if idle {
            Body::Empty
        } else {
            Body::Native(NativeCall { operator: operator.name.into(), arguments: Json::of(&arguments) })
        };
        Ok(())
    }

    fn python(&mut self) -> Result<()> {
        // A decorated function's parameters can have any name.
        let known = keys::names(keys::TASK)
            .chain(keys::names(keys::TASK_STRUCTURE))
            .filter(|name| name.len() > 10 || *name == "retries");
        self.refuse_slips(known.filter(|name| !self.spec.decorator || *name == "dependencies"))?;
        for (key, entry) in self.own.clone() {
            let upstream = if self.spec.decorator { self.reference(&entry.value, true)? } else { None };
            let value = match upstream {
                Some(Source::Xcom { task, key }) => {
                    Json::of(&json!({ "__xcom__": { "task": task, "key": key } }))
                }
                _ => for_python(&key, &entry.value)?,
            };
            self.spec.arguments.insert(key.to_string(), value);
        }
        for (key, entry) in &self.defaults {
            self.spec.default_args.insert(key.to_string(), for_python(key, &entry.value)?);
        }
        Ok(())
    }

    /// Another task's result: `+task`, `task.output` or `XComArg(task)`, with an XCom's `['key']` or without.
    fn reference(&mut self, node: &Node, only_with_plus: bool) -> Result<Option<Source>> {
        static FORM: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"^(?:\+([\w.-]+)|([\w.-]+)\.output|X[Cc]omArg\(([\w.-]+)\))(?:\[['"](.+)['"]\])?$"#)
        });
        let text = node
            .text()
            .ok()
            .filter(|text| !only_with_plus || text.starts_with('+') && text.parse::<f64>().is_err());
        let Some(found) = text.and_then(|text| FORM.captures(text)) else { return Ok(None) };
        let name = found.iter().skip(1).flatten().next().map_or("", |name| name.as_str());
        let target @ Target::Task(_) = self.around.outline.find(name, &node.at)? else {
            return node.at.refuse(format!("'{name}' is a group, which has no output"));
        };
        self.links.before.push(target);
        let key = found.get(4).map_or(RETURN_VALUE, |key| key.as_str());
        Ok(Some(Source::Xcom { task: self.around.outline.draft(target).id.as_str().into(), key: key.into() }))
    }

    fn items(
        &mut self,
        node: &Node,
        objects: bool,
        convert: impl Fn(&Self, &Node) -> Result<Json>,
    ) -> Result<Source> {
        if node.is_list() {
            return node
                .one_or_many()
                .iter()
                .map(|item| convert(self, item))
                .collect::<Result<_>>()
                .map(Source::Literal);
        }
        if node.class().is_some() {
            return node.at.refuse("only a list or a map that is written out can be mapped over");
        }
        if node.map().is_ok() {
            return node.pairs(objects).map(Source::Literal);
        }
        self.reference(node, false)?
            .map_or_else(|| node.expected("a list, or another task's result as `task.output`"), Ok)
    }

    fn mapping(&mut self, native: Option<&Operator>) -> Result<()> {
        let body = &self.draft.body;
        let convert = |this: &Self, key: &str, entry: &Entry, item: &Node| match native {
            None => for_python(key, item),
            Some(_) if key == ITEM => this.argument(key, item, Kind::Payload),
            Some(operator) => {
                this.argument(key, item, Self::kind(operator, key, entry)?.unwrap_or(Kind::Options))
            }
        };
        for (key, entry) in body.get("expand").map(Node::map).transpose()?.into_iter().flatten() {
            if self.own.contains_key(key) {
                return entry.key_at.refuse(format!("'{key}' is given both in expand and outside it"));
            }
            if let Some(operator) = native.filter(|_| &**key != ITEM) {
                Self::kind(operator, key, entry)?;
            }
            let items =
                self.items(&entry.value, native.is_none(), |this, item| convert(this, key, entry, item))?;
            self.spec.expand.insert(key.to_string(), items);
        }
        if let Some(sets) = body.get("expand_kwargs") {
            if !self.spec.expand.is_empty() {
                return sets.at.refuse("give expand or expand_kwargs, not both");
            }
            self.spec.expand_kwargs = Some(self.items(sets, native.is_none(), |this, set| {
                let each = set
                    .map()?
                    .iter()
                    .map(|(key, entry)| Ok((key.to_string(), convert(this, key, entry, &entry.value)?)));
                Ok(Json::of(&each.collect::<Result<Fields>>()?))
            })?);
        }
        let mut lengths: Vec<_> = self.spec.sources().map(Source::length).collect();
        self.links.task.mapped =
            if lengths.len() > 1 { Some(Length::Product(lengths)) } else { lengths.pop() };
        // No Python class takes `item`.
        if native.is_some() && self.spec.expand.contains_key(ITEM) {
            self.spec.class = None;
        }
        Ok(())
    }
}

/// Lengths of time are written as they are for native operators.
fn for_python(key: &str, node: &Node) -> Result<Json> {
    match (key, node.text().ok().and_then(crate::times::span)) {
        ("execution_delta" | "delta", Some(span))
            if key != "delta" || node.text()?.parse::<f64>().is_err() =>
        {
            Ok(timedelta(span))
        }
        ("poke_interval", Some(span)) => Ok(Json::of(&span)),
        ("bash_command", _) if !node.holds_object() => node.argument(Kind::Text),
        _ => node.json(true),
    }
}
