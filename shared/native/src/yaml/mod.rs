//! Compiles YAML files, in dag-factory's form, to the DAG model.

mod assets;
mod dag;
mod document;
pub mod doubts;
mod edges;
mod event_bridge;
#[cfg(test)]
mod factory_tests;
mod keys;
mod layers;
mod operator;
mod params;
mod schedule;
mod schema;
mod task;
#[cfg(test)]
mod tests;
mod typing;
mod values;

use std::cell::{Cell, RefCell};
use std::path::Path;
use std::rc::Rc;
use std::sync::LazyLock;

use leeward_core::limits;
use leeward_core::model::{Body, DagDef, Flavor, TaskCallbacks, TaskDef};
use leeward_engine::runner::ImportError;
use regex::bytes::Regex;

use self::document::{Content, Entry, LARGEST_EXPANSION, Node, Position, Problem, Result};
use self::layers::{Keys, merge};
pub use self::schema::schema;
use crate::catalog::OPERATORS;
use crate::spec::{DagSpec, TaskSpec};
use crate::{Workplace, suggest};

/// A file that is not about DAGs gives neither DAGs nor errors.
#[derive(Debug, Default)]
pub struct Compiled {
    pub dags: Vec<DagDef>,
    pub errors: Vec<ImportError>,
    /// Other files that went into the DAGs, relative to the project's root.
    pub read: Vec<String>,
}

/// `file` and `dags_folder` are relative to the project's root. `airflow` is the project's setting.
pub fn compile(
    file: &str,
    content: &[u8],
    dags_folder: &Path,
    airflow: Option<Flavor>,
    place: &Workplace,
) -> Compiled {
    let source = Source { file, dags_folder, airflow, place, spent: Cell::new(0), read: RefCell::default() };
    let mut results = Vec::new();
    match documents(file, content) {
        Ok(documents) => {
            for document in documents.iter().filter(|document| declares_dags(document)) {
                match source.dags(document) {
                    Ok(dags) => results.extend(dags),
                    Err(problem) => results.push(Err(problem)),
                }
            }
        }
        Err(problem) if may_declare_dags(content) => results.push(Err(problem)),
        Err(_) => {}
    }
    let mut compiled = Compiled { read: source.read.take(), ..Compiled::default() };
    for result in results {
        match result {
            Ok(dag) => compiled.dags.push(dag),
            Err(Problem { at, message }) => compiled.errors.push(ImportError {
                line: (*at.file == *file).then_some(at.line),
                message: format!("{}:{}:{}: {message}", at.file, at.line, at.column),
            }),
        }
    }
    compiled
}

/// The first part of the DAG that is Python. One that has none may still have a template that needs Jinja2.
pub fn python_part(dag: &DagDef) -> Option<String> {
    let of_task = |task: &TaskDef| {
        let has_callbacks = task.callbacks != TaskCallbacks::default()
            && TaskSpec::of(task).is_ok_and(|spec| spec.has_callbacks());
        match task.body {
            Body::Python => Some(format!("task '{}'", task.task_id)),
            _ => has_callbacks.then(|| format!("the callback of task '{}'", task.task_id)),
        }
    };
    let own = DagSpec::of(dag).ok().and_then(|spec| spec.arguments.into_keys().next());
    own.or_else(|| dag.tasks.iter().find_map(of_task))
}

fn documents(file: &str, content: &[u8]) -> Result<Vec<Node>> {
    let start = Position { file: file.into(), line: 1, column: 1 };
    if content.len() > limits::DOCUMENT_BYTES {
        return start.refuse(format!("the file is over the limit of {} MiB", limits::DOCUMENT_BYTES >> 20));
    }
    let (text, _, malformed) = encoding_rs::UTF_8.decode(content);
    if let Some(at) = text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        let (line, before) = text[..at].split('\n').enumerate().last().unwrap_or_default();
        let at = Position { line: line as u32 + 1, column: before.chars().count() as u32 + 1, ..start };
        return at.refuse("this is not UTF-8: save the file in that encoding");
    }
    document::parse(&start.file, &text)
}

/// For a file that cannot be read: whether it has a `tasks` key below the top.
fn may_declare_dags(content: &[u8]) -> bool {
    static TASKS: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r#"[\t{,\p{Zs}]["']?tasks["']?\s*:"#).expect("a valid pattern"));
    TASKS.is_match(encoding_rs::UTF_8.decode(content).0.as_bytes())
}

/// Whether some top-level entry has tasks with operators. It forgives a slip in those words, so that the slip is
/// reported and the file is not just passed over.
fn declares_dags(document: &Node) -> bool {
    let has_operator = |task: &Node| near(task, &["operator", "decorator"]).any(names_operator);
    document
        .map()
        .is_ok_and(|entries| entries.values().flat_map(|entry| tasks_of(&entry.value)).any(has_operator))
}

fn near<'a>(node: &'a Node, names: &'a [&'a str]) -> impl Iterator<Item = &'a Node> {
    let entries = node.map().into_iter().flatten();
    let matching = |key: &str| names.contains(&key) || suggest::nearest(key, names.iter().copied()).is_some();
    entries.filter(move |(key, _)| matching(key)).map(|(_, entry)| &entry.value)
}

fn tasks_of(dag: &Node) -> impl Iterator<Item = &Node> {
    near(dag, &["tasks"]).flat_map(|tasks| match tasks.map() {
        Ok(entries) => entries.values().map(|entry| &entry.value).collect(),
        Err(_) => Vec::from_iter(tasks.one_or_many()),
    })
}

fn names_operator(value: &Node) -> bool {
    let short_names = OPERATORS.iter().map(|operator| operator.name).chain(["python"]);
    value.text().is_ok_and(|name| name.contains('.') || suggest::nearest(name, short_names).is_some())
}

/// The file being compiled, and the project around it.
struct Source<'a> {
    file: &'a str,
    dags_folder: &'a Path,
    airflow: Option<Flavor>,
    place: &'a Workplace,
    spent: Cell<usize>,
    read: RefCell<Vec<String>>,
}

impl Source<'_> {
    fn dags(&self, document: &Node) -> Result<Vec<Result<DagDef>>> {
        let mut defaults = self.folder_defaults()?;
        defaults.extend(document.get("default").cloned());
        let defaults = defaults.iter().try_fold(None, |under: Option<Node>, over| {
            over.map().map(|_| Some(under.map_or(over.clone(), |under| merge(over, &under, Keys::Settings))))
        })?;
        let mut dags = Vec::new();
        for (id, Entry { key_at, value, .. }) in document.map()? {
            let holds_anchors = value.anchored && near(value, &["tasks"]).next().is_none();
            if ["default", "task_groups"].contains(&&**id)
                || id.starts_with("x-")
                || id.starts_with('.')
                || holds_anchors
            {
                continue;
            }
            // The file's DAGs must not run without the settings that were meant for them.
            if value.get("tasks").is_none() && suggest::nearest(id, ["default"]).is_some() {
                return key_at.refuse(format!("'{id}' has no tasks; did you mean 'default'?"));
            }
            let settings =
                defaults.as_ref().map_or(value.clone(), |defaults| merge(value, defaults, Keys::Settings));
            self.spend(settings.bytes, key_at)?;
            let mut further = Vec::new();
            dags.push(dag::compile(
                &self.place.expand_unless_secret(id),
                key_at,
                &settings,
                self,
                &mut further,
            ));
            dags.extend(further.into_iter().map(Err));
        }
        Ok(dags)
    }

    /// dag-factory's `defaults.yml` of each folder from the DAGs' own down to this file's.
    fn folder_defaults(&self) -> Result<Vec<Node>> {
        let mut found = Vec::new();
        for folder in
            Path::new(self.file).ancestors().skip(1).take_while(|folder| folder.starts_with(self.dags_folder))
        {
            let mut paths = ["defaults.yml", "defaults.yaml"].map(|name| folder.join(name)).into_iter();
            if let Some(path) =
                paths.find(|path| path != Path::new(self.file) && self.place.root.join(path).is_file())
            {
                let at = Position { file: self.file.into(), line: 1, column: 1 };
                found.extend(self.other_document(&path.to_string_lossy(), &at)?);
            }
        }
        found.reverse();
        Ok(found)
    }

    fn other_file(&self, path: &str, at: &Position) -> Result<Vec<u8>> {
        let mut content = Vec::new();
        let opened = std::fs::File::open(self.place.root.join(path));
        let within_limit = opened.map(|file| std::io::Read::take(file, limits::DOCUMENT_BYTES as u64 + 1));
        let read = within_limit.and_then(|mut file| std::io::Read::read_to_end(&mut file, &mut content));
        self.read.borrow_mut().push(path.into());
        self.spend(read.or_else(|error| at.refuse(format!("cannot read {path}: {error}")))?, at)?;
        Ok(content)
    }

    fn other_document(&self, path: &str, at: &Position) -> Result<Option<Node>> {
        Ok(documents(path, &self.other_file(path, at)?)?.into_iter().find(|document| !document.is_null()))
    }

    /// Defaults and groups multiply what a file says, as aliases do.
    fn spend(&self, bytes: usize, at: &Position) -> Result<()> {
        self.spent.set(self.spent.get().saturating_add(bytes));
        if self.is_spent() {
            return at.refuse(format!(
                "the file's DAGs come to more than the limit of {} MiB",
                LARGEST_EXPANSION >> 20
            ));
        }
        Ok(())
    }

    fn is_spent(&self) -> bool {
        self.spent.get() > LARGEST_EXPANSION
    }

    /// A setting, with the environment's variables put in.
    fn expand(&self, node: &Node) -> Node {
        let content = match &*node.content {
            Content::Scalar { text, plain } if text.contains('$') => {
                Content::Scalar { text: self.place.expand_unless_secret(text).into(), plain: *plain }
            }
            Content::List(items) => Content::List(items.iter().map(|item| self.expand(item)).collect()),
            Content::Map(entries) => {
                let each = |(key, entry): (&Rc<str>, &Entry)| {
                    (key.clone(), Entry { value: self.expand(&entry.value), ..entry.clone() })
                };
                Content::Map(entries.iter().map(each).collect())
            }
            _ => return node.clone(),
        };
        Node::new(node.at.clone(), content)
    }

    /// Reads the first of `names` that `settings` has, or else that setting under its old name.
    fn read<T>(
        &self,
        settings: &Node,
        names: &[&str],
        read: impl FnOnce(&Node) -> Result<T>,
    ) -> Result<Option<T>> {
        let given = |name: &str| Some((settings.get(name)?, name.to_owned()));
        let others = keys::other_names(names[0]);
        let mut spellings = names
            .iter()
            .find_map(|name| given(name))
            .into_iter()
            .chain(others.iter().filter_map(|name| given(name)));
        let Some((node, name)) = spellings.next() else { return Ok(None) };
        if let Some((second, other)) = spellings.next() {
            return second.at.refuse(format!("give only one of {name} and {other}"));
        }
        read(&self.expand(node)).map(Some).map_err(|problem| problem.about(&name))
    }

    fn text(&self, settings: &Node, names: &[&str]) -> Result<Option<String>> {
        self.read(settings, names, |node| node.text().map(String::from))
    }

    /// One of Airflow's settings that gives a default.
    fn configured<T: std::str::FromStr>(&self, section: &str, key: &str) -> Option<T> {
        self.place.setting(section, key)?.to_lowercase().parse().ok()
    }
}

impl Problem {
    fn about(self, subject: &str) -> Self {
        Self { message: format!("{subject}: {}", self.message), ..self }
    }
}
