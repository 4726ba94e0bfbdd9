//! Questions for the person at the keyboard.

use std::io::{self, IsTerminal, Write};

use anyhow::Result;
use clap::Args;

use crate::failure::Failure;

#[derive(Args, Clone, Copy)]
pub struct Consent {
    /// Do not ask for confirmation
    #[arg(short, long)]
    pub yes: bool,
}

impl Consent {
    /// `warning` is a sentence that says what is about to happen.
    pub fn confirm(self, warning: &str) -> Result<()> {
        if self.yes {
            return Ok(());
        }
        write!(io::stderr(), "{warning} Go on? [y/N] ")?;
        let mut answer = String::new();
        io::stdin().read_line(&mut answer)?;
        if !io::stdin().is_terminal() {
            writeln!(io::stderr())?;
        }
        match answer.trim().to_lowercase().as_str() {
            "y" | "yes" => Ok(()),
            _ => Err(Failure::new("not confirmed, so nothing was changed")
                .hint("in a script, pass --yes")
                .into()),
        }
    }

    /// For a command that Airflow runs unasked: scripts written for that must not hang or fail.
    pub fn confirm_at_terminal(self, warning: &str) -> Result<()> {
        if io::stdin().is_terminal() { self.confirm(warning) } else { Ok(()) }
    }
}

/// Reads a password from the terminal without showing it, or else a line from stdin.
pub fn password() -> Result<String> {
    if !io::stdin().is_terminal() {
        let mut line = String::new();
        io::stdin().read_line(&mut line)?;
        return Ok(line.trim_end_matches(['\r', '\n']).to_owned());
    }
    let ask = |question: &str| {
        let terminal = console::Term::stderr();
        terminal.write_str(question).and_then(|()| terminal.read_secure_line())
    };
    let password = ask("Password: ")?;
    if password != ask("Repeat it: ")? {
        return Err(Failure::wrong_call("the two passwords differ").into());
    }
    Ok(password)
}
