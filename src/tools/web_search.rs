use super::web::{self, Page};
use crate::agent::{Action, Context, Output, Tool};
use crate::config::table::{SEARCH_KEY, SEARCH_MODEL, SEARCH_PROVIDER, SEARCH_URL};
use crate::error::{Error, Result};
use crate::gate::Effect;
use crate::workspace::Workspace;
use crate::{http, text};
use futures_util::future::BoxFuture;
use htmd::HtmlToMarkdown;
use htmd::node::Node;
use reqwest::{Method, RequestBuilder, Url};
use serde::Deserialize;
use serde_json::{Value, json};

pub const TOOL: Tool = Tool {
    name: "web_search",
    aliases: &["WebSearch"],
    verb: "search the web for",
    description: "Search the web. Each result has a title, an address and a snippet.",
    arguments: r#"{"query":{"type":"string"}}"#,
    required: &["query"],
    direct: false,
    parse: Tool::parser::<Search>,
};

/// The same call, once the settings have told which host it goes to.
const ADDRESSED: Tool = Tool { parse: Tool::parser::<Addressed>, ..TOOL };

const MAX_QUERY_BYTES: usize = 1000;
const MAX_RESULTS: usize = 10;
const OTHER_ENGINE: &str = "Try later, or ask the user to choose another engine with webSearch.provider.";

struct Engine {
    name: &'static str,
    /// Empty for one that the user runs.
    address: &'static str,
    path: &'static str,
    key_variable: Option<&'static str>,
    method: Method,
    /// Adds the query and the key.
    ask: fn(RequestBuilder, &str, &str) -> RequestBuilder,
    /// `None` for a page that is not a list of results.
    read: fn(&str) -> Option<Vec<Hit>>,
}

static ENGINES: [Engine; 4] = [
    Engine {
        name: "duckduckgo",
        address: "https://html.duckduckgo.com",
        path: "/html/",
        key_variable: None,
        method: Method::POST,
        ask: |request, query, _| request.form(&[("q", query)]),
        read: duckduckgo_hits,
    },
    Engine {
        name: "brave",
        address: "https://api.search.brave.com",
        path: "/res/v1/web/search",
        key_variable: Some("BRAVE_API_KEY"),
        method: Method::GET,
        ask: |request, query, key| {
            request.query(&[("q", query)]).header("accept", "application/json").header("x-subscription-token", key)
        },
        read: |body| json_hits(body, "/web/results", |hit| html_text(hit["description"].as_str()?)),
    },
    Engine {
        name: "tavily",
        address: "https://api.tavily.com",
        path: "/search",
        key_variable: Some("TAVILY_API_KEY"),
        method: Method::POST,
        ask: |request, query, key| {
            let body = json!({"query": query, "max_results": MAX_RESULTS}).to_string();
            request.bearer_auth(key).header("content-type", "application/json").body(body)
        },
        read: |body| json_hits(body, "/results", content),
    },
    Engine {
        name: "searxng",
        address: "",
        path: "/search",
        key_variable: None,
        method: Method::GET,
        ask: |request, query, _| request.query(&[("q", query), ("format", "json")]),
        read: |body| json_hits(body, "/results", content),
    },
];

struct Hit {
    title: String,
    url: String,
    snippet: String,
}

#[derive(Deserialize)]
struct Search {
    query: String,
}

#[derive(Deserialize)]
struct Addressed {
    #[serde(flatten)]
    search: Search,
    host: String,
}

impl Action for Addressed {
    fn subject(&self) -> String {
        self.search.subject()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        Ok(vec![Effect::Network(self.host.clone())])
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        Box::new(self.search).run(cx)
    }
}

impl Action for Search {
    fn subject(&self) -> String {
        self.query.clone()
    }

    fn effects(&self, _: &Workspace) -> Result<Vec<Effect>> {
        if self.query.trim().is_empty() || self.query.len() > MAX_QUERY_BYTES {
            return Err(
                Error::failure(format!("A query must have 1 to {MAX_QUERY_BYTES} bytes.")).hint("Use a few keywords.")
            );
        }
        Ok(Vec::new())
    }

    fn run(self: Box<Self>, cx: Context) -> BoxFuture<'static, Result<Output>> {
        Box::pin(async move {
            if let Some(name) = cx.run.settings.get(SEARCH_MODEL) {
                let model = cx.run.providers.model(&name, None)?;
                let answer = cx.run.search_with(&model, &self.query).await?;
                return Ok(Output::new(text::clip(&answer, super::MAX_OUTPUT_BYTES), model.name()));
            }
            let chosen = cx.run.settings.get(SEARCH_PROVIDER);
            ENGINES.iter().find(|engine| engine.name == chosen).unwrap_or(&ENGINES[0]).search(&cx, &self.query).await
        })
    }
}

impl Engine {
    async fn search(&'static self, cx: &Context, query: &str) -> Result<Output> {
        let (url, key) = (self.url(cx)?, self.key(cx)?);
        let host = web::host(&url);
        cx.admit_also(&ADDRESSED, json!({"query": query, "host": host})).await?;
        let request = cx.run.providers.services.http.request(self.method.clone(), url.as_str())?;
        let page = web::receive(cx, (self.ask)(request, query, &key), &host).await?;
        let hits = web::read(cx, move || self.hits(&page, &host)).await?;
        let list: Vec<_> = (1..).zip(hits.iter().take(MAX_RESULTS)).map(|(number, hit)| hit.show(number)).collect();
        let text = if list.is_empty() { "No results. Try other words.".into() } else { list.join("\n\n") };
        Ok(Output::new(text, text::count(list.len(), "result")))
    }

    /// An address with a path is taken as the endpoint itself, except a SearXNG's, which may live in a folder.
    fn url(&self, cx: &Context) -> Result<Url> {
        let base = cx.run.settings.get(SEARCH_URL).unwrap_or_else(|| self.address.into());
        if base.is_empty() {
            return Err(
                Error::failure(format!("{} has no address.", self.name)).hint("Ask the user to set webSearch.baseUrl.")
            );
        }
        let mut url = http::parse_url(&base)?;
        let path = url.path().trim_end_matches('/');
        if path.is_empty() || (self.address.is_empty() && !path.ends_with(self.path)) {
            url.set_path(&format!("{path}{}", self.path));
        }
        Ok(url)
    }

    fn key(&self, cx: &Context) -> Result<String> {
        let Some(variable) = self.key_variable else { return Ok(String::new()) };
        let from_variable = || cx.run.providers.services.env.get(variable).map(str::to_owned);
        cx.run.settings.get(SEARCH_KEY).or_else(from_variable).ok_or_else(|| {
            Error::failure(format!("Searching with {} needs a key.", self.name))
                .hint(format!("Ask the user to set {variable} or webSearch.apiKey."))
        })
    }

    fn hits(&self, page: &Page, host: &str) -> Result<Vec<Hit>> {
        let (problem, hint) = match (page.status.as_u16(), self.key_variable) {
            (200, _) => match (self.read)(&page.text()) {
                Some(hits) => return Ok(hits),
                None => {
                    ("sent something other than results, and may be blocking automated searches", OTHER_ENGINE.into())
                }
            },
            // DuckDuckGo sends its challenge with 202. Tavily has statuses of its own for a spent plan.
            (202 | 402 | 429 | 432 | 433, _) => ("is limiting or blocking searches", OTHER_ENGINE.into()),
            (401 | 403 | 422, Some(variable)) => {
                ("did not accept the key", format!("Ask the user to check {variable} or webSearch.apiKey."))
            }
            (403, _) if self.address.is_empty() => {
                ("refused the search", "Ask the user to add json to search.formats in SearXNG's settings.".into())
            }
            _ => ("refused the search", OTHER_ENGINE.into()),
        };
        Err(Error::failure(format!("{host} {problem} (HTTP {}).", page.status.as_u16())).hint(hint))
    }
}

impl Hit {
    fn show(&self, number: usize) -> String {
        let line =
            |words: &str, max| text::clip(&words.split_whitespace().collect::<Vec<_>>().join(" "), max).into_owned();
        format!("{number}. {}\n{}\n{}", line(&self.title, 200), line(&self.url, 1000), line(&self.snippet, 500))
            .trim_end()
            .into()
    }
}

fn content(hit: &Value) -> Option<String> {
    hit["content"].as_str().map(str::to_owned)
}

fn json_hits(body: &str, list: &str, snippet: fn(&Value) -> Option<String>) -> Option<Vec<Hit>> {
    let body = serde_json::from_str::<Value>(body).ok().filter(Value::is_object)?;
    let hit = |hit: &Value| {
        let (title, url) = (hit["title"].as_str().unwrap_or_default().into(), hit["url"].as_str()?.into());
        Some(Hit { title, url, snippet: snippet(hit).unwrap_or_default() })
    };
    Some(body.pointer(list).and_then(Value::as_array).into_iter().flatten().filter_map(hit).take(MAX_RESULTS).collect())
}

/// In document order, without recursion.
fn descendants(root: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let mut stack = vec![root];
    std::iter::from_fn(move || {
        let node = stack.pop()?;
        stack.extend(std::iter::successors(node.last_child(), Node::prev_sibling));
        Some(node)
    })
}

fn text_of(node: Node<'_>) -> String {
    descendants(node).filter_map(|node| node.text().map(|text| text.to_string())).collect()
}

fn html_text(html: &str) -> Option<String> {
    Some(text_of(HtmlToMarkdown::new().html_to_tree(text::head(html, 4000)).ok()?.root()))
}

fn duckduckgo_hits(html: &str) -> Option<Vec<Hit>> {
    web::require_shallow(html).ok()?;
    let (tree, mut hits) = (HtmlToMarkdown::new().html_to_tree(html).ok()?, Vec::new());
    for node in descendants(tree.root()) {
        let has_class =
            |name| node.attr("class").is_some_and(|classes| classes.split_whitespace().any(|class| class == name));
        if has_class("result__a") {
            let url = node.attr("href").and_then(|link| destination(&link)).unwrap_or_default();
            hits.push(Hit { title: text_of(node), url, snippet: String::new() });
        } else if let Some(hit) = hits.last_mut().filter(|_| has_class("result__snippet")) {
            hit.snippet = text_of(node);
        }
    }
    let is_list = !hits.is_empty() || html.contains("no-results");
    hits.retain(|hit| !hit.url.is_empty());
    is_list.then_some(hits)
}

/// Where a link through DuckDuckGo leads. An advertisement leads nowhere.
fn destination(link: &str) -> Option<String> {
    let link = Url::parse("https://duckduckgo.com").ok()?.join(link).ok()?;
    let inner = link.query_pairs().find(|(name, _)| name == "uddg").and_then(|(_, inner)| Url::parse(&inner).ok());
    Some(inner.unwrap_or(link)).filter(|url| !url.as_str().starts_with("https://duckduckgo.com/y.js")).map(String::from)
}
