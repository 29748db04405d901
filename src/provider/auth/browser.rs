//! Signing in with a browser (OAuth with PKCE), on this machine or another.

use super::token;
use crate::error::{Error, Result, describe};
use crate::http;
use crate::protocol::{Choice, Ui};
use crate::provider::Services;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::rand::{SecureRandom, SystemRandom};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;

const PATIENCE: Duration = Duration::from_secs(600);
/// Browsers open spare connections, on which nothing ever comes.
const REQUEST_WAIT: Duration = Duration::from_secs(2);
const MAX_REQUEST_BYTES: u64 = 64 << 10;
/// Stands in the address when nothing listens and any port would do.
const UNHEARD_PORT: u16 = 3000;

pub(super) fn secret() -> Result<String> {
    let mut bytes = [0; 32];
    SystemRandom::new().fill(&mut bytes).map_err(|_| Error::failure("The system gave no random numbers."))?;
    Ok(URL_SAFE_NO_PAD.encode(bytes))
}

/// One attempt to sign in.
pub(super) struct Visit {
    pub verifier: String,
    /// Where the browser is sent afterwards.
    pub redirect: String,
    path: String,
    listener: Option<TcpListener>,
}

impl Visit {
    /// With `port` 0, any will do.
    pub async fn prepare(ui: &Ui, port: u16, path: &str) -> Result<Self> {
        let places = vec![
            Choice::new("On this machine", "it comes back to telex by itself"),
            Choice::new("Elsewhere", "as over SSH: you paste the address that it ends at"),
        ];
        let mut listener = None;
        if ui.pick("Where is your browser?", places).await? == 0 {
            match TcpListener::bind(("127.0.0.1", port)).await {
                Ok(bound) => listener = Some(bound),
                Err(error) => ui.warn(format!("Cannot listen on port {port}: {}.", describe(&error))),
            }
        }
        let bound = listener.as_ref().and_then(|listener| listener.local_addr().ok());
        let port = bound.map_or(if port == 0 { UNHEARD_PORT } else { port }, |address| address.port());
        Ok(Self {
            verifier: secret()?,
            redirect: format!("http://localhost:{port}{path}"),
            path: path.into(),
            listener,
        })
    }

    /// Sends the user to `page`, and returns the code that they come back with.
    pub async fn code(&self, services: &Services, ui: &Ui, page: &str, query: &[(&str, &str)]) -> Result<String> {
        let challenge = URL_SAFE_NO_PAD.encode(ring::digest::digest(&ring::digest::SHA256, self.verifier.as_bytes()));
        let state = query.iter().find(|(name, _)| *name == "state").map(|(_, state)| *state);
        let mut url = http::parse_url(page)?;
        let proof = [("code_challenge", challenge.as_str()), ("code_challenge_method", "S256")];
        url.query_pairs_mut().extend_pairs(query).extend_pairs(proof);
        ui.say(format!("Open this address, and sign in:\n{url}"));
        let Some(listener) = &self.listener else {
            return self.pasted(ui, state).await;
        };
        open(services, url.as_str());
        ui.info("Waiting for the browser.");
        let late = |_| Error::failure("The browser did not come back in ten minutes.").hint("Run /login again.");
        timeout(PATIENCE, self.heard(listener, state)).await.map_err(late)?
    }

    async fn pasted(&self, ui: &Ui, state: Option<&str>) -> Result<String> {
        ui.say("The browser then ends at a localhost page that does not load. Copy that page's address.");
        loop {
            let pasted = ui.text("The address, or its code", "", true).await?;
            let Some((_, query)) = pasted.split_once('?') else {
                return if pasted.is_empty() { Err(Error::interrupted()) } else { Ok(pasted) };
            };
            match outcome(query, state) {
                Some(outcome) => return outcome,
                None => ui.warn("That address is not the end of this sign-in."),
            }
        }
    }

    async fn heard(&self, listener: &TcpListener, state: Option<&str>) -> Result<String> {
        loop {
            let deaf = |error| Error::failure(format!("Cannot hear from the browser: {}.", describe(&error)));
            let (mut socket, _) = listener.accept().await.map_err(deaf)?;
            let Ok(Some(target)) = timeout(REQUEST_WAIT, requested(&mut socket)).await else {
                continue;
            };
            let query = target.split_once('?').filter(|(path, _)| *path == self.path);
            let outcome = query.and_then(|(_, query)| outcome(query, state));
            let (status, page) = match outcome {
                Some(_) => ("200 OK", "You can close this page and go back to telex."),
                None => ("404 Not Found", "This is not the sign-in that telex awaits."),
            };
            let reply = format!("HTTP/1.1 {status}\r\ncontent-type: text/plain\r\nconnection: close\r\n\r\n{page}");
            let _ = socket.write_all(reply.as_bytes()).await;
            if let Some(outcome) = outcome {
                return outcome;
            }
        }
    }
}

/// A request's target. Its headers are read too, since closing on unread ones would reset the connection.
async fn requested(socket: &mut TcpStream) -> Option<String> {
    let mut lines = BufReader::new(socket.take(MAX_REQUEST_BYTES)).lines();
    let first = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    first.split(' ').nth(1).map(str::to_owned)
}

/// `None` if the redirect's query does not belong to this attempt.
fn outcome(query: &str, state: Option<&str>) -> Option<Result<String>> {
    let url = Url::parse(&format!("http://localhost/?{query}")).ok()?;
    let get = |name: &str| url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into_owned());
    if state.is_some() && get("state").as_deref() != state {
        return None;
    }
    let refused = |reason| Error::usage(format!("The sign-in was refused: {reason}.")).hint("Run /login again.");
    get("code").map(Ok).or_else(|| get("error_description").or_else(|| get("error")).map(refused).map(Err))
}

/// The address is on the screen as well, so a browser that does not start is no error.
fn open(services: &Services, url: &str) {
    let usual = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let mut command = token::program(services, services.env.get("BROWSER").unwrap_or(usual), &[url]);
    let _ = command.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn();
}
