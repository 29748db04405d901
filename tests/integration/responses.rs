//! The Responses wire, over HTTP and over a WebSocket that the test itself answers.

use crate::support::*;
use serde_json::{Value, json};
use std::net::{TcpListener, TcpStream};
use std::sync::mpsc;
use std::time::Duration;
use tokio_tungstenite::tungstenite::{self, Message, WebSocket};

/// Only keeps a failure from hanging.
const PATIENCE: Duration = Duration::from_secs(20);
const HANDED_BACK: &str = "may not have reached the model";

fn message(text: &str) -> Value {
    let content = json!([{"type": "output_text", "text": text}]);
    json!({"type": "message", "id": "msg_1", "role": "assistant", "phase": "final_answer", "content": content})
}

fn reasoning() -> Value {
    json!({"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "opaque"})
}

fn read(id: &str, path: &str) -> Value {
    let arguments = json!({"path": path}).to_string();
    json!({"type": "function_call", "id": format!("fc_{id}"), "call_id": id, "name": "read_file", "arguments": arguments})
}

fn created(id: &str) -> Value {
    json!({"type": "response.created", "response": {"id": id}})
}

fn completed() -> Value {
    json!({"type": "response.completed", "response": {"output": [], "usage": {"input_tokens": 9, "output_tokens": 2}}})
}

fn finished(index: usize, item: &Value) -> Value {
    json!({"type": "response.output_item.done", "output_index": index, "item": item})
}

fn response(id: &str, items: &[Value]) -> Vec<Value> {
    let items = items.iter().enumerate().map(|(index, item)| finished(index, item));
    [created(id)].into_iter().chain(items).chain([completed()]).collect()
}

fn over_http(items: &[Value]) -> Reply {
    response("resp", items).iter().fold(Reply::stream(), |reply, event| reply.raw(format!("data: {event}\n\n")))
}

fn input(body: &Value) -> &[Value] {
    body["input"].as_array().unwrap()
}

/// Each item's text, or else its type.
fn outline(body: &Value) -> Vec<&str> {
    input(body).iter().filter_map(|item| item["content"][0]["text"].as_str().or(item["type"].as_str())).collect()
}

fn settings(address: &str, websocket: bool) -> Value {
    let provider = json!({"baseUrl": address, "apiKey": KEY, "wire": "responses", "websocket": websocket});
    json!({"model": "host/gpt-6-test", "providers": {"host": provider}})
}

#[test]
fn a_tool_round_trip_replays_the_items_to_their_own_model_only() {
    let items = [reasoning(), read("a", "a.txt"), read("b", "b.txt")];
    let project =
        Project::unconfigured([over_http(&items), over_http(&[message("Both.")]), over_http(&[message("Ok")])]);
    project.configure(settings(&project.server.url(), false)).write("a.txt", "alpha").write("b.txt", "beta");
    assert_has(&project.run(&["-p", "go"]).exits(0).out, "Both.");
    let [first, second] = &project.server.requests()[..] else { panic!("expected two requests") };
    assert_eq!((first.target.as_str(), first.key()), ("/v1/responses", Some(KEY)));
    assert_eq!((&first.body["store"], &first.body["tools"][0]["strict"]), (&json!(false), &json!(false)));
    assert!(first.body["prompt_cache_key"].is_string() && second.extends(first));
    assert_eq!(input(&second.body)[1..4], items);
    assert_eq!(second.body["input"][5]["call_id"], "b");
    assert_has(second.body["input"][5]["output"].as_str().unwrap(), "beta");

    project.run(&["--continue", "--model", "host/another", "-p", "more"]).exits(0);
    let switched = project.server.last();
    ["opaque", "fc_a", "msg_1"].into_iter().for_each(|state| assert_lacks(&switched.raw, state));
    assert_eq!(switched.body["input"][1]["call_id"], "a");
}

#[test]
fn a_refused_upgrade_falls_back_to_http_and_is_not_tried_again() {
    let forged = Reply::status(101, "").header("upgrade", "websocket").header("sec-websocket-accept", "wrong");
    for refusal in [Reply::status(404, "no"), forged] {
        let project = Project::unconfigured([refusal, over_http(&[read("a", "a")]), over_http(&[message("Plain.")])]);
        project.configure(settings(&project.server.url(), true));
        assert_has(&project.run(&["-p", "go"]).exits(0).out, "Plain.");
        let requests = project.server.requests();
        let upgrades: Vec<_> = requests.iter().map(|request| request.headers.contains_key("upgrade")).collect();
        assert_eq!((upgrades, requests[0].key()), (vec![true, false, false], Some(KEY)));
    }
}

#[test]
fn settings_reach_the_body_except_those_that_codex_refuses() {
    for (name, temperature, cap) in [("host", json!(0.5), json!(16)), ("codex", Value::Null, Value::Null)] {
        let project = Project::unconfigured([over_http(&[message("Ok")])]);
        let providers = json!({name: {"baseUrl": project.server.url(), "apiKey": KEY, "wire": "responses"}});
        let model = format!("{name}/unlisted");
        project.configure(
            json!({"model": model, "providers": providers, "temperature": 0.5, "maxTokens": 5, "thinking": "high"}),
        );
        project.write("~/.codex/auth.json", json!({"tokens": {"access_token": KEY, "account_id": "a"}}).to_string());
        project.run(&["-p", "go"]).exits(0);
        let body = project.server.last().body;
        assert_eq!((&body["temperature"], &body["max_output_tokens"]), (&temperature, &cap));
        assert_eq!((&body["reasoning"]["effort"], outline(&body)), (&json!("high"), vec!["go"]));
    }
}

struct Host {
    project: Project,
    sockets: mpsc::Receiver<Peer>,
}

struct Peer(WebSocket<TcpStream>);

impl Host {
    fn start() -> Self {
        Self::with(|_| {})
    }

    fn with(change: impl FnOnce(&mut Value)) -> Self {
        let (listener, project) = (TcpListener::bind("127.0.0.1:0").unwrap(), Project::unconfigured([]));
        let mut settings = settings(&format!("http://{}/v1", listener.local_addr().unwrap()), true);
        change(&mut settings);
        project.configure(settings).write("a.txt", "alpha");
        let (opened, sockets) = mpsc::channel();
        std::thread::spawn(move || {
            let streams =
                listener.incoming().flatten().inspect(|stream| stream.set_read_timeout(Some(PATIENCE)).unwrap());
            streams
                .filter_map(|stream| tungstenite::accept(stream).ok())
                .try_for_each(|socket| opened.send(Peer(socket)).ok())
        });
        Self { project, sockets }
    }

    fn accept(&self) -> Peer {
        self.sockets.recv_timeout(PATIENCE).expect("a connection")
    }

    /// A reply is under way, and the user has typed "use tabs".
    fn directed(&self) -> (Terminal, Peer) {
        let terminal = Terminal::start(&self.project, &["start"]);
        let mut peer = self.accept();
        peer.receive();
        peer.send([created("r1"), finished(0, &message("Working on it\n\n"))]);
        terminal.see("Working on it").send("use tabs").see("› use tabs").enter("");
        (terminal, peer)
    }

    /// The direction has reached the server too.
    fn steered(&self) -> (Terminal, Peer) {
        let (terminal, mut peer) = self.directed();
        let steer = peer.receive();
        assert_eq!((&steer["type"], &steer["previous_response_id"]), (&json!("response.steer"), &json!("r1")));
        assert_eq!((outline(&steer), steer.as_object().unwrap().len()), (vec!["use tabs"], 3));
        (terminal, peer)
    }
}

impl Peer {
    fn receive(&mut self) -> Value {
        serde_json::from_str(self.0.read().unwrap().to_text().unwrap()).unwrap()
    }

    fn send(&mut self, events: impl IntoIterator<Item = Value>) {
        events.into_iter().for_each(|event| self.0.send(Message::text(event.to_string())).unwrap());
    }

    /// Returns the request that it answered.
    fn answer(&mut self, id: &str, item: Value) -> Value {
        let request = self.receive();
        assert_eq!(request["type"], "response.create");
        self.send(response(id, &[item]));
        request
    }

    fn assert_closed(&mut self) {
        match self.0.read() {
            Err(tungstenite::Error::Io(error)) => assert_ne!(error.kind(), std::io::ErrorKind::WouldBlock),
            other => assert!(matches!(other, Err(_) | Ok(Message::Close(_))), "{other:?}"),
        }
    }
}

fn accepted() -> Value {
    json!({"type": "response.steer.accepted", "steer": {"id": "s1", "previous_response_id": "r1"}})
}

#[test]
fn the_socket_sends_only_new_items_until_the_server_forgets_or_hangs_up() {
    let host = Host::start();
    let child = host.project.spawn(&["-p", "go"]);
    let mut peer = host.accept();
    assert_eq!(peer.answer("r1", read("a", "a.txt")).get("previous_response_id"), None);
    let next = peer.receive();
    assert_eq!((&next["previous_response_id"], outline(&next)), (&json!("r1"), vec!["function_call_output"]));
    peer.send([json!({"type": "error", "status": 400, "error": {"code": "previous_response_not_found"}})]);
    let whole = host.accept().answer("r2", read("b", "b.txt"));
    assert_eq!((whole.get("previous_response_id"), input(&whole).len()), (None, 3));
    assert_eq!(input(&host.accept().answer("r3", message("Done."))).len(), 5);
    let outcome = Outcome::of(child).exits(0);
    assert_has(&outcome.out, "Done.");
    assert_lacks(&outcome.err, "Trying again");
}

#[test]
fn a_silent_socket_meets_the_deadlines() {
    for (timeout, events, words) in
        [("firstToken", vec![], "did not begin in time"), ("idle", vec![finished(0, &message("So"))], "stalled")]
    {
        let host = Host::with(|settings| settings["timeouts"] = json!({timeout: 2}));
        let child = host.project.spawn(&["-p", "go"]);
        let mut peer = host.accept();
        peer.send([created("r1")].into_iter().chain(events));
        assert_has(&Outcome::of(child).exits(1).err, words);
    }
}

#[test]
fn a_delivered_direction_joins_the_chat_once_and_in_order() {
    let host = Host::start();
    let (terminal, mut peer) = host.steered();
    let cut = json!({"status": "incomplete", "incomplete_details": {"reason": "steered"}});
    peer.send([accepted(), json!({"type": "response.incomplete", "response": cut})]);
    peer.send(response("r2", &[message("Tabs then.")]));
    terminal.see("Tabs then.").idle().enter("next");
    let next = peer.answer("r3", message("Third."));
    assert_eq!((&next["previous_response_id"], outline(&next)), (&json!("r2"), vec!["next"]));
    drop(peer);
    terminal.see("Third.").idle().enter("last");
    let whole = host.accept().answer("r4", message("Fourth."));
    assert_eq!(outline(&whole), ["start", "Working on it\n\n", "use tabs", "Tabs then.", "next", "Third.", "last"]);
    assert_lacks(&terminal.text(), HANDED_BACK);
}

#[test]
fn a_refused_direction_goes_with_the_next_request_and_the_refusal_is_remembered() {
    let host = Host::start();
    let (terminal, mut peer) = host.steered();
    peer.send([json!({"type": "response.steer.failed", "error": {"code": "steering_not_supported"}}), completed()]);
    assert_eq!(outline(&peer.receive()), ["use tabs"]);
    peer.send([created("r2"), finished(0, &message("Still going\n\n"))]);
    terminal.see("Still going").enter("be brief");
    terminal.until("a second direction", |text| text.matches("at its next step").count() == 2);
    peer.send([completed()]);
    assert_eq!(outline(&peer.answer("r3", message("Brief."))), ["be brief"]);
    assert_lacks(&terminal.see("Brief.").text(), HANDED_BACK);
}

#[test]
fn an_older_model_gets_a_direction_at_its_next_step() {
    let host = Host::with(|settings| settings["model"] = "host/gpt-5.6".into());
    let (terminal, mut peer) = host.directed();
    terminal.see("at its next step");
    peer.send([completed()]);
    assert_eq!(outline(&peer.answer("r2", message("Tabs."))), ["use tabs"]);
}

#[test]
fn a_direction_that_waits_for_results_is_sent_once_after_them() {
    let host = Host::start();
    let (terminal, mut peer) = host.steered();
    peer.send([accepted(), finished(1, &read("a", "a.txt")), completed(), json!({"type": "response.steer.pending"})]);
    peer.assert_closed();
    let whole = host.accept().answer("r2", message("Tabs then."));
    assert_eq!(outline(&whole), ["start", "Working on it\n\n", "function_call", "function_call_output", "use tabs"]);
    assert_eq!(whole.get("previous_response_id"), None);
    assert_lacks(&terminal.see("Tabs then.").text(), HANDED_BACK);
}

#[test]
fn a_direction_lost_with_the_connection_is_handed_back_and_never_replayed() {
    let host = Host::start();
    let (terminal, mut peer) = host.steered();
    peer.send([accepted()]);
    drop(peer);
    assert_eq!(outline(&host.accept().answer("r2", message("Afresh."))), ["start"]);
    terminal
        .see(HANDED_BACK)
        .see("Afresh.")
        .see("Enter sends the queue")
        .enter("/queue")
        .see("after the turn  use tabs");
}

#[test]
fn an_interrupt_closes_the_socket_and_hands_the_direction_back() {
    let host = Host::start();
    let (terminal, mut peer) = host.steered();
    terminal.send("\x03").see(HANDED_BACK).see("Interrupted.").see("Enter sends the queue");
    peer.assert_closed();
    terminal.enter("/queue").see("after the turn  use tabs");
}
