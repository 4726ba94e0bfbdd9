//! Reads a node as the kind of value that is wanted there.

use std::str::FromStr;

use leeward_core::json::Json;
use leeward_core::schedule::Zone;
use leeward_core::time::{Span, Time};

use super::document::{Content, Entries, Node, Result};
use crate::catalog::Kind;
use crate::template::{self, Mode};
use crate::{suggest, times};

/// The key that names a Python class, of which the map's other keys are the arguments.
pub const TYPE: &str = "__type__";
pub const POSITIONAL: &str = "__args__";

const TIMEDELTA: [(&str, f64); 7] = [
    ("days", 86_400.0),
    ("seconds", 1.0),
    ("microseconds", 1e-6),
    ("milliseconds", 1e-3),
    ("minutes", 60.0),
    ("hours", 3600.0),
    ("weeks", 604_800.0),
];

impl Node {
    fn plain(&self) -> Option<&str> {
        match &*self.content {
            Content::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// Null, false or empty: the same as leaving an optional argument out.
    pub fn is_off(&self) -> bool {
        self.is_null()
            || self.flag().is_ok_and(|on| !on)
            || self.one_or_many().is_empty()
            || self.map().is_ok_and(Entries::is_empty)
    }

    pub fn expected<T>(&self, wanted: &str) -> Result<T> {
        let found = match &*self.content {
            _ if self.is_null() => "nothing".into(),
            Content::Scalar { text, .. } | Content::Import(text) => format!("'{:.80}'", text),
            Content::List(_) => "a list".into(),
            Content::Map(_) if wanted == "text" => {
                "a map (put text that has ': ' or starts with { in quotes)".into()
            }
            Content::Map(_) => "a map".into(),
        };
        self.at.refuse(format!("expected {wanted}, not {found}"))
    }

    /// As it was written, so that `1.10`, `007` and `no` stay what they look like.
    pub fn text(&self) -> Result<&str> {
        match &*self.content {
            Content::Scalar { text, .. } if !self.is_null() => Ok(text),
            _ => self.expected("text"),
        }
    }

    pub fn map(&self) -> Result<&Entries> {
        match &*self.content {
            Content::Map(entries) => Ok(entries),
            _ => self.expected("a map of keys and values"),
        }
    }

    pub fn is_list(&self) -> bool {
        matches!(&*self.content, Content::List(_)) || self.class() == Some("list")
    }

    /// A key of a map, unless it is null.
    pub fn get(&self, key: &str) -> Option<&Node> {
        let Content::Map(entries) = &*self.content else { return None };
        entries.get(key).map(|entry| &entry.value).filter(|value| !value.is_null())
    }

    pub fn one_or_many(&self) -> &[Node] {
        match (&*self.content, self.get("items")) {
            (Content::List(items), _) => items,
            (_, Some(items)) if self.class() == Some("list") => items.one_or_many(),
            _ if self.is_null() => &[],
            _ => std::slice::from_ref(self),
        }
    }

    pub fn texts(&self) -> Result<Vec<&str>> {
        self.one_or_many().iter().map(Node::text).collect()
    }

    pub fn flag(&self) -> Result<bool> {
        match self.text().map(str::to_lowercase).as_deref() {
            Ok("true" | "yes" | "on") => Ok(true),
            Ok("false" | "no" | "off") => Ok(false),
            _ => self.expected("true or false"),
        }
    }

    pub fn number<T: FromStr>(&self) -> Result<T> {
        let parsed = self
            .text()
            .ok()
            .and_then(|text| text.trim().trim_end_matches(".0").replace('_', "").parse().ok());
        parsed.map_or_else(|| self.expected("a whole number within range"), Ok)
    }

    /// The last part of the name of the Python class that this stands for.
    pub fn class(&self) -> Option<&str> {
        self.get(TYPE)?.text().ok()?.rsplit('.').next()
    }

    /// The arguments of a class, whether given by position or by name.
    pub fn arguments<const N: usize>(&self, names: [&str; N]) -> Result<[Option<&Node>; N]> {
        for (key, entry) in self.map()? {
            if ![TYPE, POSITIONAL].contains(&&**key) && !names.contains(&&**key) {
                return entry.key_at.refuse(format!("unknown key '{key}'{}", suggest::hint(key, names)));
            }
        }
        let mut positional = self.positional().iter();
        let bound = names.map(|name| positional.next().or(self.get(name)));
        positional.next().map_or(Ok(bound), |surplus| surplus.at.refuse("there are too many arguments"))
    }

    pub fn positional(&self) -> &[Node] {
        self.get(POSITIONAL).map_or(&[], Node::one_or_many)
    }

    pub fn span(&self) -> Result<Span> {
        if let Ok(text) = self.text() {
            return times::span(text).map_or_else(
                || self.expected("a length of time, such as 90 (seconds), 5m, 1h 30m or 1:30:00"),
                Ok,
            );
        }
        let mut seconds = 0.0;
        for (amount, (_, unit)) in self.arguments(TIMEDELTA.map(|(name, _)| name))?.into_iter().zip(TIMEDELTA)
        {
            let Some(amount) = amount else { continue };
            let number = amount.text()?.parse::<f64>().ok().filter(|number| number.is_finite());
            seconds += unit * number.map_or_else(|| amount.expected("a number"), Ok)?;
        }
        Ok(seconds.into())
    }

    pub fn length_of_time(&self) -> Result<Span> {
        Some(self.span()?)
            .filter(|span| *span >= Span::ZERO)
            .map_or_else(|| self.at.refuse("this cannot be negative"), Ok)
    }

    pub fn zone(&self) -> Result<Zone> {
        let name =
            self.positional().first().or(self.get("name")).or(self.get("key")).unwrap_or(self).text()?;
        name.parse().or_else(|_| {
            let hint = suggest::hint(name, chrono_tz::TZ_VARIANTS.iter().map(|zone| zone.name()));
            self.at.refuse(format!("unknown time zone '{name}'{hint}"))
        })
    }

    /// The zone that a `datetime` names for itself.
    pub fn own_zone(&self) -> Option<&Node> {
        self.get("tz").or(self.get("tzinfo"))
    }

    pub fn time(&self, zone: Zone) -> Result<Time> {
        let wanted = "a real date with the year first, such as 2024-01-31 or 2024-01-31 08:00";
        if let Ok(text) = self.text() {
            // dag-factory reads `2 days` as that long before the start of today.
            let today = || zone.resolve(zone.to_wall(chrono::Utc::now()).date().into());
            let ago = || Some(today() - times::span(text).filter(|_| text.contains(' '))?);
            return times::instant(text, zone).or_else(ago).map_or_else(|| self.expected(wanted), Ok);
        }
        let parts = self.arguments([
            "year",
            "month",
            "day",
            "hour",
            "minute",
            "second",
            "microsecond",
            "tz",
            "tzinfo",
        ])?;
        let part = |at: usize| parts[at].map_or(Ok(0), Node::number::<u32>);
        let (hour, minute, second, micro) = (part(3)?, part(4)?, part(5)?, part(6)?);
        let date = chrono::NaiveDate::from_ymd_opt(part(0)?.cast_signed(), part(1)?, part(2)?);
        let Some(wall) = date.and_then(|date| date.and_hms_micro_opt(hour, minute, second, micro)) else {
            return self.at.refuse("there is no such date");
        };
        Ok(self.own_zone().map_or(Ok(zone), Node::zone)?.resolve(wall))
    }

    /// Whether Python would have to build it or something in it.
    pub fn holds_object(&self) -> bool {
        match &*self.content {
            Content::Scalar { .. } => false,
            Content::Import(_) => true,
            Content::List(items) => items.iter().any(Node::holds_object),
            Content::Map(entries) => {
                entries.contains_key(TYPE) || entries.values().any(|entry| entry.value.holds_object())
            }
        }
    }

    /// Refuses a template that cannot be parsed, at any depth.
    pub fn check_templates(&self) -> Result<()> {
        match &*self.content {
            Content::Scalar { text, .. } if template::is_template(text) => {
                template::check(text, Mode::Text).or_else(|problem| self.at.refuse(problem))
            }
            Content::List(items) => items.iter().try_for_each(Node::check_templates),
            Content::Map(entries) => entries.values().try_for_each(|entry| entry.value.check_templates()),
            _ => Ok(()),
        }
    }

    /// An argument of a native operator, in the one form in which that operator reads it.
    pub fn argument(&self, kind: Kind) -> Result<Json> {
        Ok(match kind {
            Kind::Text | Kind::Template => Json::of(&self.text()?),
            Kind::Texts | Kind::Templates => Json::of(&self.texts()?),
            Kind::TemplateMap => {
                let pairs = self.map()?.iter().map(|(key, entry)| Ok((&**key, entry.value.text()?)));
                Json::of(&pairs.collect::<Result<indexmap::IndexMap<_, _>>>()?)
            }
            Kind::Payload | Kind::Options => self.json(false)?,
            Kind::Condition => {
                let text = self.text()?.trim();
                let source = if text.contains("{{") { text.into() } else { format!("{{{{ {text} }}}}") };
                template::check(&source, Mode::Truth).or_else(|problem| self.at.refuse(problem))?;
                Json::of(&source)
            }
            Kind::Flag => Json::of(&self.flag()?),
            Kind::Count => Json::of(&self.number::<u32>()?),
            Kind::Codes => {
                Json::of(&self.one_or_many().iter().map(Node::number).collect::<Result<Vec<i32>>>()?)
            }
            Kind::Minutes if self.number::<u32>().is_ok() => {
                Json::of(&(u64::from(self.number::<u32>()?) * 60))
            }
            Kind::Duration | Kind::Minutes => Json::of(&self.span()?),
        })
    }
}
