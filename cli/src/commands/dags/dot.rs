//! A DAG in Graphviz's DOT language.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use crate::commands::text;

pub fn graph(dag_id: &str, tasks: &[Value]) -> String {
    let mut lines = vec![
        format!("digraph {} {{", quoted(dag_id)),
        format!("\tgraph [label={} labelloc=t rankdir=LR]", quoted(dag_id)),
        "\tnode [shape=rectangle style=rounded]".to_owned(),
    ];
    for task in tasks {
        let name = quoted(text(task, "task_id"));
        lines.push(format!("\t{name} [tooltip={}]", quoted(text(task, "operator_name"))));
        let downstream =
            task["downstream_task_ids"].as_array().into_iter().flatten().filter_map(Value::as_str);
        lines.extend(downstream.map(|next| format!("\t{name} -> {}", quoted(next))));
    }
    lines.join("\n") + "\n}"
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

pub fn save(graph: &str, path: &Path) -> Result<()> {
    let format = path.extension().unwrap_or_default().to_string_lossy();
    if matches!(&*format, "" | "dot" | "gv") {
        return Ok(std::fs::write(path, format!("{graph}\n"))?);
    }
    let mut dot = Command::new("dot")
        .arg(format!("-T{format}"))
        .arg("-o")
        .arg(path)
        .stdin(Stdio::piped())
        .spawn()
        .context("Graphviz's `dot` program is needed for that format")?;
    dot.stdin.take().context("`dot` has no input")?.write_all(graph.as_bytes())?;
    ensure!(dot.wait()?.success(), "Graphviz's `dot` failed");
    Ok(())
}
