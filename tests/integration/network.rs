use crate::support::*;
use rustix::process::Signal;
use serde_json::json;
use std::io::{BufRead, BufReader};
use std::sync::Arc;
use std::time::{Duration, Instant};

#[test]
fn passing_failures_are_retried_and_nothing_is_doubled() {
    let cut = Reply::stream().text("Half a ").calls(&[("run_command", json!({"command": "touch x"}))]).hang_up();
    let project = Project::new([Reply::status(503, "").header("retry-after", "0"), cut, say("Whole.")]);
    let outcome = project.run(&["--yolo", "-p", "go"]).exits(0);
    assert_eq!((outcome.out.as_str(), outcome.err.matches("Trying again").count()), ("Whole.\n", 2));
    assert!(project.server.requests().windows(2).all(|pair| pair[0].raw == pair[1].raw));
    assert!(!project.path("x").exists());
}

#[test]
fn retry_after_is_honoured() {
    let project =
        Project::new([Reply::status(429, "").header("retry-after", "1").header("retry-after-ms", "0"), say("ok")]);
    let began = Instant::now();
    assert_has(&project.run(&["-p", "go"]).exits(0).err, "Trying again in 1.0 s");
    assert!(began.elapsed() >= Duration::from_secs(1));
}

#[test]
fn retries_give_up_and_a_wait_can_be_interrupted() {
    let project = Project::new(vec![Reply::status(500, r#"{"error":"boom"}"#).header("retry-after", "0"); 5]);
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "had an error (HTTP 500): boom.");
    assert_eq!(project.server.requests().len(), 5);

    project.server.add([Reply::status(429, "").header("retry-after", "300")]);
    let (mut child, mut line) = (project.spawn(&["-p", "go"]), String::new());
    BufReader::new(child.stderr.as_mut().unwrap()).read_line(&mut line).unwrap();
    assert_has(&line, "Trying again in 300.0 s");
    signal(child.id(), Signal::INT);
    Outcome::of(child).exits(130);
}

#[test]
fn an_empty_reply_is_a_failure() {
    let project = Project::new([Reply::stream(), Reply::stream().finish("stop"), say(" ")]);
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "reply was empty");
}

#[test]
fn lasting_errors_say_what_to_do_and_are_not_retried() {
    let echoed = json!({"error": {"message": format!("Incorrect API key: {KEY}")}}).to_string();
    for (reply, expected) in [
        (Reply::status(401, &echoed), "The key came from TELEX_API_KEY"),
        (Reply::status(402, ""), "Add credit"),
        (Reply::status(429, r#"{"error":{"code":"insufficient_quota"}}"#), "Add credit"),
        (Reply::status(404, "<html>"), "has no model \"test-model\", or is not the right address (HTTP 404)."),
        (Reply::status(400, r#"{"error":{"type":"exceed_context_size_error"}}"#), "context window"),
        (Reply::status(200, "<html>").header("content-type", "text/html"), "web page"),
    ] {
        let project = Project::new([reply]);
        let error = project.run(&["-p", "go"]).exits(1).err;
        assert_has(&error, expected);
        assert_lacks(&error, KEY);
        assert_eq!(project.server.requests().len(), 1);
    }
    let error = Project::new([]).run(&["-p", "go", "--base-url", "http://127.0.0.1:1/v1"]).exits(1).err;
    assert_has(&error, "Cannot reach http://127.0.0.1:1/v1: Connection refused.\nCheck the address");
}

#[test]
fn servers_that_bend_the_protocol_still_work() {
    let whole = json!({"choices": [{"message": {"content": "ok"}, "finish_reason": "stop"}]}).to_string();
    for reply in [
        Reply::status(200, &whole).header("content-type", "application/json"),
        Reply::stream().text("ok").stop("stop"),
        Reply::stream().text("ok").stop("stop").usage(json!({})).hang_up(),
        Reply::stream().raw(": hello\r\n\r\n").text("ok").raw("data: [DONE]"),
        say("ok").hold(),
    ] {
        assert_eq!(Project::new([reply]).run(&["-p", "go"]).exits(0).out, "ok\n");
    }
}

#[test]
fn fault_63_first_token_and_idle_deadlines_are_separate() {
    let slow_start = Reply::stream().delta(json!({"role": "assistant"})).pause(900).text("ok").finish("stop");
    let project = Project::new([slow_start, Reply::stream().text("stuck").hold()]);
    project.configure(json!({"timeouts": {"firstToken": 60, "idle": 0.4}})).run(&["-p", "go"]).exits(0);
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "raise timeouts.idle");
    project.server.add([Reply::stream().raw(": keep-alive\n\n").hold()]);
    project.configure(json!({"timeouts": {"firstToken": 0.2, "idle": 60}}));
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "raise timeouts.firstToken");
}

#[test]
fn fault_67_a_private_authority_is_trusted_only_when_named() {
    let made = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    let key = rustls::pki_types::PrivateKeyDer::Pkcs8(made.signing_key.serialize_der().into());
    #[allow(deprecated)]
    let tls =
        rustls::ServerConfig::builder().with_no_client_auth().with_single_cert(vec![made.cert.der().clone()], key);
    let server = Server::listen([say("secure")], Some(Arc::new(tls.unwrap())));
    let project = Project::new([]).with_env("TELEX_BASE_URL", &format!("https://localhost:{}/v1", server.port));
    assert_has(&project.run(&["-p", "go"]).exits(1).err, "SSL_CERT_FILE");
    project.write("ca.pem", made.cert.pem());
    assert_eq!(project.with_env("SSL_CERT_FILE", "ca.pem").run(&["-p", "go"]).exits(0).out, "secure\n");
}

#[test]
fn fault_68_the_proxy_is_used_except_for_loopback() {
    let proxy = Server::start([say("proxied")]);
    let project = Project::new([say("direct")]).with_env("HTTP_PROXY", &format!("http://127.0.0.1:{}", proxy.port));
    assert_eq!(project.run(&["-p", "go"]).exits(0).out, "direct\n");
    assert_eq!(project.run(&["-p", "go", "--base-url", "http://model.invalid/v1"]).exits(0).out, "proxied\n");
    assert_eq!(proxy.last().target, "http://model.invalid/v1/chat/completions");
}
