//! A scripted model that checks each request as a strict provider would.

use parking_lot::Mutex;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet, VecDeque};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

#[derive(Clone)]
enum Piece {
    Bytes(Vec<u8>),
    Pause(Duration),
    /// Until the test calls [`Server::release`].
    Hold,
    Hangup,
}

#[derive(Clone)]
pub struct Reply {
    status: u16,
    headers: String,
    pieces: Vec<Piece>,
}

pub fn say(text: &str) -> Reply {
    Reply::stream().text(text).finish("stop")
}

pub fn call(name: &str, arguments: Value) -> Reply {
    calls(&[(name, arguments)])
}

pub fn calls(calls: &[(&str, Value)]) -> Reply {
    Reply::stream().calls(calls).finish("tool_calls")
}

impl Reply {
    pub fn stream() -> Self {
        Self { status: 200, headers: "content-type: text/event-stream\r\n".into(), pieces: Vec::new() }
    }

    pub fn status(status: u16, body: &str) -> Self {
        Self { status, headers: String::new(), pieces: Vec::new() }.raw(body)
    }

    pub fn header(mut self, name: &str, value: &str) -> Self {
        self.headers += &format!("{name}: {value}\r\n");
        self
    }

    fn then(mut self, piece: Piece) -> Self {
        self.pieces.push(piece);
        self
    }

    pub fn raw(self, bytes: impl AsRef<[u8]>) -> Self {
        self.then(Piece::Bytes(bytes.as_ref().into()))
    }

    pub fn delta(self, delta: Value) -> Self {
        self.raw(format!("data: {}\n\n", json!({"choices": [{"index": 0, "delta": delta}]})))
    }

    pub fn text(self, text: &str) -> Self {
        text.split_inclusive(' ').fold(self, |reply, word| reply.delta(json!({"content": word})))
    }

    /// Every reply numbers its calls from 0, as some real servers do.
    pub fn calls(self, calls: &[(&str, Value)]) -> Self {
        calls.iter().enumerate().fold(self, |reply, (index, (name, arguments))| {
            let arguments = arguments.as_str().map_or(arguments.to_string(), str::to_owned);
            let function = json!({"name": name, "arguments": arguments});
            reply.delta(json!({"tool_calls": [{"index": index, "id": format!("c{index}"), "function": function}]}))
        })
    }

    pub fn usage(self, usage: Value) -> Self {
        self.raw(format!("data: {}\n\n", json!({"choices": [], "usage": usage})))
    }

    pub fn stop(self, reason: &str) -> Self {
        self.raw(format!("data: {}\n\n", json!({"choices": [{"delta": {}, "finish_reason": reason}]})))
    }

    pub fn finish(self, reason: &str) -> Self {
        let usage =
            json!({"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 60}});
        self.stop(reason).usage(usage).raw("data: [DONE]\n\n")
    }

    pub fn pause(self, milliseconds: u64) -> Self {
        self.then(Piece::Pause(Duration::from_millis(milliseconds)))
    }

    pub fn hold(self) -> Self {
        self.then(Piece::Hold)
    }

    pub fn hang_up(self) -> Self {
        self.then(Piece::Hangup)
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    pub target: String,
    pub headers: HashMap<String, String>,
    pub raw: String,
    pub body: Value,
    pub connection: usize,
}

impl Request {
    pub fn messages(&self) -> &[Value] {
        self.body["messages"].as_array().map_or(&[], Vec::as_slice)
    }

    pub fn contents(&self, role: &str) -> Vec<String> {
        let content =
            |message: &Value| message["content"].as_str().map_or(message["content"].to_string(), str::to_owned);
        self.messages().iter().filter(|message| message["role"] == role).map(content).collect()
    }

    pub fn key(&self) -> Option<&str> {
        self.headers.get("authorization")?.strip_prefix("Bearer ")
    }

    /// Whether this is `earlier` with messages added and no other byte changed.
    pub fn extends(&self, earlier: &Self) -> bool {
        self.raw.starts_with(earlier.raw.strip_suffix("]}").unwrap())
    }

    fn violation(&self) -> Option<String> {
        let (mut open, mut used) = (Vec::new(), HashSet::new());
        for message in self.messages() {
            let calls = message["tool_calls"].as_array().map_or(&[][..], Vec::as_slice);
            let is_answer = message["role"] == "tool" && open.contains(&&message["tool_call_id"]);
            if (message["role"] == "tool" || !open.is_empty()) && !is_answer {
                return Some(format!("calls and results are not paired at {message}"));
            } else if message["content"].is_null() || (message["content"] == "" && calls.is_empty()) {
                return Some(format!("empty message {message}"));
            }
            open.retain(|id| **id != message["tool_call_id"]);
            for call in calls {
                let arguments = serde_json::from_str::<Value>(call["function"]["arguments"].as_str()?);
                if !used.insert(call["id"].as_str())
                    || call["id"] == ""
                    || !arguments.is_ok_and(|value| value.is_object())
                {
                    return Some(format!("bad call {call}"));
                }
                open.push(&call["id"]);
            }
        }
        let ends_well = open.is_empty() && self.messages().last().is_some_and(|last| last["role"] != "assistant");
        (!ends_well).then(|| "the last message does not await a reply".into())
    }
}

#[derive(Default)]
struct State {
    script: Mutex<VecDeque<Reply>>,
    requests: Mutex<Vec<Request>>,
    violations: Mutex<Vec<String>>,
    releases: AtomicUsize,
}

pub struct Server {
    pub port: u16,
    state: Arc<State>,
}

impl Server {
    pub fn start(script: impl IntoIterator<Item = Reply>) -> Self {
        Self::listen(script, None)
    }

    pub fn listen(script: impl IntoIterator<Item = Reply>, tls: Option<Arc<rustls::ServerConfig>>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { port: listener.local_addr().unwrap().port(), state: Arc::default() };
        server.add(script);
        let state = server.state.clone();
        std::thread::spawn(move || {
            for (connection, socket) in listener.incoming().flatten().enumerate() {
                let (state, tls) = (state.clone(), tls.clone());
                socket.set_nodelay(true).unwrap();
                std::thread::spawn(move || match tls {
                    Some(tls) => state.serve(
                        rustls::StreamOwned::new(rustls::ServerConnection::new(tls).unwrap(), socket),
                        connection,
                    ),
                    None => state.serve(socket, connection),
                });
            }
        });
        server
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/v1", self.port)
    }

    pub fn add(&self, script: impl IntoIterator<Item = Reply>) {
        self.state.script.lock().extend(script);
    }

    pub fn release(&self) {
        self.state.releases.fetch_add(1, SeqCst);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().clone()
    }

    pub fn await_requests(&self, count: usize) -> Request {
        super::eventually("a request", || self.requests().len() >= count);
        self.requests().swap_remove(count - 1)
    }

    pub fn last(&self) -> Request {
        self.requests().pop().expect("a request")
    }

    /// The tool results in the last request.
    pub fn results(&self) -> Vec<String> {
        self.last().contents("tool")
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let violations = self.state.violations.lock();
        assert!(violations.is_empty() || std::thread::panicking(), "{violations:?}");
    }
}

impl State {
    fn serve(&self, socket: impl Read + Write, connection: usize) -> io::Result<()> {
        let mut socket = BufReader::new(socket);
        loop {
            let head: Vec<_> =
                socket.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
            let Some((first, rest)) = head.split_first() else { return Ok(()) };
            let headers = rest.iter().filter_map(|line| line.split_once(": "));
            let headers: HashMap<_, _> = headers.map(|(name, value)| (name.to_lowercase(), value.to_owned())).collect();
            let mut raw = String::new();
            socket
                .by_ref()
                .take(headers.get("content-length").map_or(0, |n| n.parse().unwrap()))
                .read_to_string(&mut raw)?;
            let (target, body) =
                (first.split(' ').nth(1).unwrap().into(), serde_json::from_str(&raw).unwrap_or_default());
            let request = Request { target, headers, body, raw, connection };
            self.violations.lock().extend(request.violation().filter(|_| request.target.ends_with("completions")));
            let reply = self.script.lock().pop_front().unwrap_or_else(|| Reply::status(400, "the script has ended"));
            self.requests.lock().push(request);
            self.send(reply, socket.get_mut())?;
        }
    }

    fn send(&self, reply: Reply, socket: &mut impl Write) -> io::Result<()> {
        write!(socket, "HTTP/1.1 {} X\r\ntransfer-encoding: chunked\r\n{}\r\n", reply.status, reply.headers)?;
        for piece in reply.pieces {
            match piece {
                Piece::Bytes(bytes) if bytes.is_empty() => {}
                Piece::Bytes(bytes) => {
                    socket.write_all(&[format!("{:x}\r\n", bytes.len()).as_bytes(), &bytes, b"\r\n"].concat())?
                }
                Piece::Pause(time) => std::thread::sleep(time),
                Piece::Hold => {
                    while self.releases.fetch_update(SeqCst, SeqCst, |n| n.checked_sub(1)).is_err() {
                        std::thread::sleep(Duration::from_millis(10));
                    }
                }
                Piece::Hangup => return Err(io::ErrorKind::ConnectionAborted.into()),
            }
        }
        socket.write_all(b"0\r\n\r\n").and_then(|()| socket.flush())
    }
}
