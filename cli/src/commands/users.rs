//! `leeward users`.

use anyhow::Result;
use clap::{Args, Subcommand, ValueEnum};
use rand::distr::{Alphanumeric, SampleString};
use serde::Serialize;
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::Reply;
use crate::prompt::{self, Consent};

#[derive(Subcommand)]
pub enum Command {
    /// List the users
    List,
    /// Create a user
    Create {
        #[command(flatten)]
        user: User,
        /// What the user may do
        #[arg(short, long, value_enum, ignore_case = true)]
        role: Role,
        /// The user's email address
        #[arg(short, long)]
        email: Option<String>,
        /// The user's first name
        #[arg(short, long, value_name = "NAME")]
        firstname: Option<String>,
        /// The user's last name
        #[arg(short, long, value_name = "NAME")]
        lastname: Option<String>,
        #[command(flatten)]
        password: Password,
    },
    /// Give a user a new password
    ResetPassword {
        #[command(flatten)]
        user: User,
        #[command(flatten)]
        password: Password,
    },
    /// Change a user's role; each has exactly one
    #[command(alias = "add-role")]
    SetRole {
        #[command(flatten)]
        user: User,
        /// What the user may do
        #[arg(short, long, value_enum, ignore_case = true)]
        role: Role,
    },
    /// Delete a user, and so their sessions and tokens
    Delete {
        #[command(flatten)]
        user: User,
        #[command(flatten)]
        consent: Consent,
    },
}

#[derive(Args)]
pub struct User {
    /// The name to sign in with
    #[arg(short, long, value_name = "NAME")]
    username: String,
}

#[derive(Clone, Copy, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
pub enum Role {
    Viewer,
    #[value(aliases = ["op", "user"])]
    Operator,
    Admin,
}

#[derive(Args)]
pub struct Password {
    /// If not given, it is asked for, or read from stdin
    #[arg(short, long, allow_hyphen_values = true)]
    password: Option<String>,
    /// Make up a password, and print it
    #[arg(long, conflicts_with = "password")]
    use_random_password: bool,
}

impl Password {
    fn choose(&self) -> Result<String> {
        match &self.password {
            Some(password) => Ok(password.clone()),
            None if self.use_random_password => Ok(Alphanumeric.sample_string(&mut rand::rng(), 20)),
            None => prompt::password(),
        }
    }

    fn reply(&self, mut user: Value, chosen: String, mut message: String) -> Reply {
        if self.use_random_password {
            message += &format!("\nPassword: {chosen}");
            user["password"] = chosen.into();
        }
        Reply::text(&user, message)
    }
}

impl Command {
    pub async fn run(self, context: &Context) -> Result<Reply> {
        match self {
            Self::List => {
                let users = context.client().await?.get(&["users"]).list("users").await?;
                Ok(Reply::rows(&users, &["username", "role", "email", "first_name", "last_name"]))
            }
            Self::Create { user: User { username }, role, email, firstname, lastname, password } => {
                let chosen = password.choose()?;
                let request =
                    context.client().await?.post(&["users"]).field("username", &username).field("role", role);
                let request = request
                    .field("password", &chosen)
                    .optional_field("email", email)
                    .optional_field("first_name", firstname)
                    .optional_field("last_name", lastname);
                Ok(password.reply(request.send().await?, chosen, format!("Created the user {username}")))
            }
            Self::ResetPassword { user: User { username }, password } => {
                let chosen = password.choose()?;
                let user = context
                    .client()
                    .await?
                    .patch(&["users", &username])
                    .field("password", &chosen)
                    .send()
                    .await?;
                Ok(password.reply(user, chosen, format!("Changed the password of {username}")))
            }
            Self::SetRole { user: User { username }, role } => {
                let user =
                    context.client().await?.patch(&["users", &username]).field("role", role).send().await?;
                Ok(Reply::text(&user, format!("Changed the role of {username}")))
            }
            Self::Delete { user: User { username }, consent } => {
                consent.confirm_at_terminal(&format!("This deletes the user {username}."))?;
                context.client().await?.delete(&["users", &username]).send().await?;
                Ok(Reply::text(&json!({"username": username}), format!("Deleted the user {username}")))
            }
        }
    }
}
