use super::MAX_OUTPUT_BYTES;
use super::web::{self, Page};
use crate::agent::{Action, Context, Output, Tool};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::workspace::Workspace;
use crate::{http, text};
use futures_util::future::BoxFuture;
use reqwest::{Method, Url};
use serde::Deserialize;
use serde_json::json;

pub const TOOL: Tool = Tool {
    name: "fetch_url",
    aliases: &["WebFetch"],
    verb: "fetch",
    description: "Read a web page. HTML comes as Markdown, and other text as it is.",
    arguments: r#"{"url":{"type":"string"},"offset":{"type":"integer","description":"Where to go on, in bytes"}}"#,
    required: &["url"],
    direct: false,
    parse: Tool::parser::<Fetch>,
};

const MAX_REDIRECTS: usize = 10;
const ACCEPT: &str = "text/markdown, text/html;q=0.9, */*;q=0.8";
const BINARY_KINDS: [&str; 5] = ["image/", "audio/", "video/", "font/", "application/pdf"];

#[derive(Deserialize)]
struct Fetch {
    url: String,
    offset: Option<usize>,
}

fn address(text: &str) -> Result<Url> {
    http::parse_url(text).map_err(|_| {
        Error::failure(format!("\"{}\" is not a web address.", text::clip(text, 200)))
            .hint("Only addresses that start with http:// or https:// can be fetched.")
    })
}

impl Action for Fetch {
    fn subject(&self) -> String {
        self.url.clone()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Network(web::host(&address(&self.url)?))])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        Box::pin(async move {
            let (url, page) = follow(&cx, address(&self.url)?).await?;
            web::read(&cx, move || self.show(&url, &page)).await
        })
    }
}

/// The page at the end of the redirects, each new host having passed the gate.
async fn follow(cx: &Context, mut url: Url) -> Result<(Url, Page)> {
    let mut admitted = vec![web::host(&url)];
    for _ in 0..=MAX_REDIRECTS {
        let host = web::host(&url);
        if !admitted.contains(&host) {
            let judged = cx.admit_also(&TOOL, json!({"url": url.as_str()})).await;
            judged.map_err(|error| Error { message: format!("It redirects to {host}. {}", error.message), ..error })?;
            admitted.push(host.clone());
        }
        let request = cx.run.providers.services.http.request(Method::GET, url.as_str())?.header("accept", ACCEPT);
        let page = web::receive(cx, request, &host).await?;
        let location = page.header("location");
        if !page.status.is_redirection() || location.is_empty() {
            return Ok((url, page));
        }
        url = address(url.join(location).as_ref().map_or(location, Url::as_str))?;
    }
    Err(Error::failure(format!("It redirects more than {MAX_REDIRECTS} times.")).hint("Try another address."))
}

fn readable(url: &Url, page: &Page) -> Result<String> {
    let kind = page.kind();
    if text::is_binary(&page.body) || (BINARY_KINDS.iter().any(|own| kind.starts_with(own)) && !kind.ends_with("xml")) {
        let kind = if kind.is_empty() { "binary data" } else { text::head(&kind, 80) };
        return Err(Error::failure(format!("This is {kind}, not text."))
            .hint("If you need the file, download it with run_command."));
    }
    if page.is_html() { web::markdown(&page.text(), url) } else { Ok(page.text()) }
}

impl Fetch {
    fn show(&self, url: &Url, page: &Page) -> Result<Output> {
        if !page.status.is_success() {
            let said = readable(url, page).unwrap_or_default();
            let error = Error::failure(format!("{} answered HTTP {}.", web::host(url), page.status));
            return Err(if said.trim().is_empty() { error } else { error.hint(text::clip(said.trim(), 500)) });
        }
        let whole = readable(url, page)?;
        let (total, start) = (whole.len(), whole.floor_char_boundary(self.offset.unwrap_or(0)));
        if whole.trim().is_empty() {
            return Ok(Output::new("(The page has no text. It may need JavaScript.)", "empty"));
        } else if start >= total {
            return Err(Error::failure(format!("The page has only {total} bytes.")).hint("Use a smaller offset."));
        }
        let shown = text::head(whole.split_at(start).1, MAX_OUTPUT_BYTES);
        let (end, mut out) = (start + shown.len(), shown.to_owned());
        if address(&self.url)? != *url {
            out.insert_str(0, &format!("[Redirected to {}]\n", text::clip(url.as_str(), 500)));
        }
        if end < total {
            out += &format!("\n[Bytes {start}-{end} of {total}. For more, fetch with offset {end}.]");
        }
        if page.is_cut {
            out += &format!("\n[Only the first {} was downloaded.]", text::byte_size(web::MAX_BODY_BYTES as u64));
        }
        Ok(Output::new(out, text::byte_size(shown.len() as u64)))
    }
}
