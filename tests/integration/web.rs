//! `fetch_url` and `web_search`, against sites and engines on loopback.

use crate::support::*;
use serde_json::json;

fn page(kind: &str, body: impl AsRef<[u8]>) -> Reply {
    Reply::status(200, "").header("content-type", kind).raw(body)
}

fn redirect(to: &str) -> Reply {
    Reply::status(302, "").header("location", to)
}

fn fetch(site: &Server) -> Reply {
    call("use_tool", json!({"name": "fetch_url", "arguments": {"url": site.url()}}))
}

fn fetched(replies: impl IntoIterator<Item = Reply>) -> String {
    let site = Server::start(replies);
    Project::new([]).tool("WebFetch", json!({"url": site.url()}))
}

fn host(site: &Server) -> String {
    format!("127.0.0.1:{}", site.port)
}

fn searching(name: &str, engine: &Server) -> Project {
    let project = Project::new([]).with_env("BRAVE_API_KEY", "brave-key").with_env("TAVILY_API_KEY", "tavily-key");
    project.configure(json!({"webSearch": {"provider": name, "baseUrl": format!("http://{}", host(engine))}}));
    project
}

const DUCKDUCKGO: &str = r#"<a class="result__a" href="https://duckduckgo.com/y.js?ad=1">Buy</a><a class="result__snippet">Now</a>
    <h2><a class="result__a" href="//duckduckgo.com/l/?uddg=https%3A%2F%2Fa.example%2F&amp;rut=1">The <b>title</b></a></h2>
    <a class="result__snippet">Salt &amp;
    <b>pepper</b></a>"#;

#[test]
fn html_comes_as_markdown_with_absolute_links() {
    let html = b"<meta charset=latin1><style>p{}</style><script>hidden()</script><h1>Caf\xe9</h1><a href=next>On</a>";
    let text = fetched([redirect("/docs/a"), page("text/html", html)]);
    assert_has(&text, "# Café\n\n[On](http://127.0.0.1:");
    assert_has(&text, "/docs/next)");
    assert!(!text.contains("hidden") && !text.contains("p{}"), "{text}");
}

#[test]
fn text_is_kept_and_what_cannot_be_read_is_refused() {
    assert_eq!(fetched([page("application/json", r#"{"a": "<b>"}"#)]), r#"{"a": "<b>"}"#);
    assert_has(&fetched([page("application/zip", b"PK\0\0")]), "application/zip, not text");
    assert_has(&fetched([Reply::status(404, "Gone fishing")]), "HTTP 404");
    assert_has(&fetched([page("text/html", format!("Top{}", "<div><b>".repeat(1000)))]), "Top");
    assert_has(&fetched([page("text/html", "<div>".repeat(200_000))]), "nested too deeply");
    assert_has(&fetched(vec![redirect("/again"); 11]), "more than 10 times");
    assert_has(&fetched([redirect("file:///nowhere")]), "not a web address");
}

#[test]
fn a_long_page_is_cut_and_read_in_parts() {
    let long = page("text/plain", "a".repeat(50_000) + &"b".repeat(6 << 20));
    let (site, project) = (Server::start([long.clone(), long]), Project::new([]));
    assert_has(&project.tool("fetch_url", json!({"url": site.url()})), "fetch with offset 50000.]\n[Only the first 5");
    assert!(project.tool("fetch_url", json!({"url": site.url(), "offset": 50_000})).starts_with("bbb"));
}

#[test]
fn each_host_needs_approval_even_after_a_redirect() {
    let second = Server::start([page("text/plain", "Arrived")]);
    let first = Server::start(vec![redirect(&second.url()); 2]);
    let project = Project::new([(); 3].into_iter().flat_map(|()| [fetch(&first), say("Done.")]));
    let [one, two] = [&first, &second].map(|site| format!("fetch_url({})", host(site)));
    project.run(&["-p", "go"]).exits(3);
    assert!(first.requests().is_empty());
    project.run(&["-p", "go", "--allow", &one]).exits(3);
    assert_has(&project.server.results()[0], &two);
    assert!(second.requests().is_empty());
    project.run(&["-p", "go", "--allow", &one, "--allow", &two]).exits(0);
    assert_has(&project.server.results()[0], "Arrived");
    assert_eq!(second.last().key(), None);
}

#[test]
fn a_fetch_can_be_interrupted() {
    let site = Server::start([page("text/plain", "Slow").hold()]);
    let project = Project::new([fetch(&site)]);
    let child = project.spawn(&["--yolo", "-p", "go"]);
    site.await_requests(1);
    signal(child.id(), rustix::process::Signal::INT);
    Outcome::of(child).exits(130);
}

#[test]
fn every_engine_gives_numbered_results_and_gets_only_its_own_key() {
    let hit = json!({"title": "The title", "url": "https://a.example/", "content": "Salt & pepper", "description": "Salt &amp; <b>pepper</b>"});
    let listed = json!({"results": [hit], "web": {"results": [hit]}}).to_string();
    for (name, body, target, key) in [
        ("duckduckgo", DUCKDUCKGO, "/html/", None),
        ("brave", &listed, "/res/v1/web/search?q=spice", Some("brave-key")),
        ("tavily", &listed, "/search", Some("tavily-key")),
        ("searxng", &listed, "/search?q=spice&format=json", None),
    ] {
        let engine = Server::start([Reply::status(200, body)]);
        let found = searching(name, &engine).tool("WebSearch", json!({"query": "spice"}));
        assert_eq!(found, "1. The title\nhttps://a.example/\nSalt & pepper");
        let request = engine.last();
        assert_has(&format!("{}{}", request.target, request.raw), "spice");
        let sent = request.key().or(request.headers.get("x-subscription-token").map(String::as_str));
        assert_eq!((request.target.as_str(), sent), (target, key));
    }
}

#[test]
fn an_engine_that_refuses_is_not_taken_for_no_results() {
    for (name, status, body, told) in [
        ("duckduckgo", 202, "", "limiting or blocking"),
        ("duckduckgo", 200, "<p>Are you human?", "may be blocking"),
        ("duckduckgo", 200, "<div class=no-results>", "No results"),
        ("brave", 401, "", "BRAVE_API_KEY"),
        ("searxng", 403, "", "search.formats"),
    ] {
        let engine = Server::start([Reply::status(status, body)]);
        assert_has(&searching(name, &engine).tool("web_search", json!({"query": "spice"})), told);
    }
}

#[test]
fn rules_allow_and_deny_a_search_by_name_or_by_host() {
    let engine = Server::start(vec![Reply::status(200, DUCKDUCKGO); 2]);
    let (project, by_host) = (Project::new([]), format!("web_search({})", host(&engine)));
    for (mode, rules, told, searches) in [
        ("default", json!({}), "needs approval", 0),
        ("yolo", json!({"deny": ["web_search"]}), "Refused", 0),
        ("yolo", json!({"deny": [by_host]}), "Refused", 0),
        ("default", json!({"allow": ["WebSearch"]}), "1. The title", 1),
        ("default", json!({"allow": [by_host]}), "1. The title", 2),
    ] {
        project.configure(json!({"webSearch": {"baseUrl": engine.url()}, "permissions": rules}));
        project.server.add([call("web_search", json!({"query": "spice"})), say("Done.")]);
        project.run(&["-p", "go", "--mode", mode]).exits(if told == "needs approval" { 3 } else { 0 });
        assert_has(&project.server.results()[0], told);
        assert_eq!(engine.requests().len(), searches, "{rules}");
    }
}
