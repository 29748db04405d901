//! What the web tools share: a bounded request, and HTML as Markdown.

use crate::agent::Context;
use crate::error::{Error, Result};
use crate::{http, text};
use encoding_rs::Encoding;
use htmd::HtmlToMarkdown;
use htmd::element_handler::{Element, Handlers};
use htmd::options::{BulletListMarker, NestingDepthLimit, Options};
use reqwest::header::HeaderMap;
use reqwest::{RequestBuilder, StatusCode, Url};
use std::time::Duration;

pub const MAX_BODY_BYTES: usize = 5 << 20;
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// The converter recurses once for each level.
const MAX_CONVERTED_DEPTH: usize = 200;
/// The parser's time grows with the square of the depth.
const MAX_PARSED_DEPTH: usize = 5000;
const UNREAD_TAGS: [&str; 7] = ["script", "style", "noscript", "template", "svg", "iframe", "canvas"];
/// Elements that need no closing tag.
const SELF_ENDING_TAGS: [&str; 18] = [
    "area", "br", "col", "dd", "dt", "hr", "img", "input", "li", "link", "meta", "option", "p", "source", "td", "th",
    "tr", "wbr",
];

pub struct Page {
    pub status: StatusCode,
    headers: HeaderMap,
    pub body: Vec<u8>,
    /// The body went on past `MAX_BODY_BYTES`.
    pub is_cut: bool,
}

/// As the gate knows it.
pub fn host(url: &Url) -> String {
    let name = url.host_str().unwrap_or_default().trim_end_matches('.');
    url.port().map_or_else(|| name.into(), |port| format!("{name}:{port}"))
}

/// Runs `work` until it ends, the user interrupts, or time is up.
async fn bounded<T>(cx: &Context, doing: &str, work: impl Future<Output = Result<T>>) -> Result<T> {
    match cx.run.cancel.run_until_cancelled(tokio::time::timeout(TIME_LIMIT, work)).await {
        Some(Ok(result)) => result,
        Some(Err(_)) => Err(Error::failure(format!("{doing} took more than {} s.", TIME_LIMIT.as_secs()))),
        None => Err(Error::failure("Interrupted.")),
    }
}

pub async fn receive(cx: &Context, request: RequestBuilder, host: &str) -> Result<Page> {
    let exchange = async {
        let response = request.send().await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let mut body = http::read_body(response, MAX_BODY_BYTES + 1).await?;
        let is_cut = body.len() > MAX_BODY_BYTES;
        body.truncate(MAX_BODY_BYTES);
        Ok(Page { status, headers, body, is_cut })
    };
    let failed = |error: reqwest::Error| {
        Error::failure(format!("The request to {host} failed: {}.", http::root_cause(&error)))
            .hint("Check the address, or try again.")
    };
    bounded(cx, &format!("The request to {host}"), async { exchange.await.map_err(failed) }).await
}

/// Reads a page off the event loop.
pub async fn read<T: Send + 'static>(cx: &Context, work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    let work = tokio::task::spawn_blocking(work);
    bounded(cx, "Reading the page", async {
        work.await.unwrap_or_else(|_| Err(Error::failure("The page could not be read.")))
    })
    .await
}

impl Page {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).and_then(|value| std::str::from_utf8(value.as_bytes()).ok()).unwrap_or_default()
    }

    /// Such as `text/html`, or empty.
    pub fn kind(&self) -> String {
        self.header("content-type").split(';').next().unwrap_or_default().trim().to_lowercase()
    }

    fn start(&self) -> String {
        String::from_utf8_lossy(&self.body[..self.body.len().min(2048)]).to_lowercase()
    }

    pub fn is_html(&self) -> bool {
        match self.kind().as_str() {
            "" => ["<!doctype html", "<html"].iter().any(|tag| self.start().trim_start().starts_with(tag)),
            kind => matches!(kind, "text/html" | "application/xhtml+xml"),
        }
    }

    pub fn text(&self) -> String {
        let charset = |text: &str| {
            let label = text.split_once("charset=")?.1.trim_start_matches(['"', '\'']);
            Encoding::for_label(label.split(['"', '\'', ';', ' ', '>', '/']).next()?.as_bytes())
        };
        let in_markup = || self.is_html().then(|| charset(&self.start())).flatten().map(Encoding::output_encoding);
        match charset(&self.header("content-type").to_lowercase()).or_else(in_markup) {
            Some(encoding) => encoding.decode(&self.body).0.into(),
            None => text::decode(&self.body).into(),
        }
    }
}

/// Judges from the tags alone, before the parser has spent any time.
pub fn require_shallow(html: &str) -> Result<()> {
    let mut depth = 0_usize;
    for tag in html.split('<').skip(1).filter_map(|piece| Some(piece.split_once('>')?.0)) {
        let name = tag.trim_start_matches('/').split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default();
        if name.is_empty() || tag.ends_with('/') || SELF_ENDING_TAGS.iter().any(|own| own.eq_ignore_ascii_case(name)) {
            continue;
        }
        depth = if tag.starts_with('/') { depth.saturating_sub(1) } else { depth + 1 };
        if depth > MAX_PARSED_DEPTH {
            return Err(Error::failure("The page is nested too deeply to read.").hint("Try another source."));
        }
    }
    Ok(())
}

pub fn markdown(html: &str, address: &Url) -> Result<String> {
    require_shallow(html)?;
    let unreadable = |error| Error::failure(format!("The page could not be read: {error}."));
    let tree = HtmlToMarkdown::new().html_to_tree(html).map_err(unreadable)?;
    let declared = tree.root().find(|node| node.tag_name() == Some("base"));
    let base = declared.and_then(|node| address.join(&node.attr("href")?).ok()).unwrap_or_else(|| address.clone());
    let link = move |handlers: &dyn Handlers, element: &Element| {
        let (mark, attribute, label) = match element.tag {
            "img" => ("!", "src", element.node.attr("alt")?.to_string()),
            _ => ("", "href", handlers.walk_children_content(element.node, element.context)),
        };
        let target = element.node.attr(attribute).and_then(|target| base.join(&target).ok());
        let is_wanted = !label.trim().is_empty() && !element.context.literal;
        Some(match target.filter(|url| is_wanted && matches!(url.scheme(), "http" | "https" | "mailto")) {
            Some(url) => format!("{mark}[{}]({url})", label.split_whitespace().collect::<Vec<_>>().join(" ")).into(),
            None => label.into(),
        })
    };
    let options = Options {
        nesting_depth_limit: NestingDepthLimit::Omit(MAX_CONVERTED_DEPTH),
        bullet_list_marker: BulletListMarker::Dash,
        ul_bullet_spacing: 1,
        ol_number_spacing: 1,
        pad_table_cells: false,
        bare_pre_as_code_block: true,
        ..Options::default()
    };
    let converter =
        HtmlToMarkdown::builder().options(options).skip_tags(UNREAD_TAGS.into()).add_handler(vec!["a", "img"], link);
    converter.build().convert(&tree).map_err(unreadable)
}
