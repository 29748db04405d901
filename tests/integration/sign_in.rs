//! Each way of signing in, against a stand-in for its service.

use crate::support::*;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use reqwest::Url;
use ring::{digest, hmac, signature};
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{Read, Write};
use std::os::unix::fs::PermissionsExt;

const LOGINS: &str = "~/.local/share/telex/credentials.json";
const SETTINGS: &str = "~/.config/telex/config.json";
const FAR_OFF: i64 = 4_000_000_000;

/// `provider` and every sign-in service are the project's server, and only the project's own programs are found.
fn stand_in(provider: &str, script: impl IntoIterator<Item = Reply>) -> Project {
    let project = Project::unconfigured(script);
    let (url, bin) = (project.server.url(), project.path("~/bin"));
    project.configure(json!({"providers": {provider: {"baseUrl": url}}}));
    let services = ["OPENROUTER_AUTH", "CHATGPT_AUTH", "GITHUB", "GITHUB_API", "GOOGLE_TOKEN"];
    let project = services.iter().fold(project, |project, name| project.with_env(&format!("TELEX_{name}_URL"), &url));
    project.with_env("TELEX_PLAIN", "1").with_env("PATH", bin.to_str().unwrap())
}

fn install(project: &Project, name: &str, script: &str) {
    let path = format!("~/bin/{name}");
    project.write(&path, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(project.path(&path), std::fs::Permissions::from_mode(0o755)).unwrap();
}

fn answer(body: Value) -> Reply {
    Reply::status(200, &body.to_string())
}

/// Ends a run on any wire, where only its request matters.
fn enough() -> Reply {
    Reply::status(400, r#"{"message":"seen"}"#)
}

fn send(project: &Project, args: &[&str]) -> (String, HashMap<String, String>) {
    project.server.add([enough()]);
    assert_has(&project.run(&[args, &["-p", "go"]].concat()).exits(1).err, "seen");
    let request = project.server.last();
    (request.target, request.headers)
}

fn fields(query: &str) -> HashMap<String, String> {
    Url::parse(&format!("http://localhost/?{query}")).unwrap().query_pairs().into_owned().collect()
}

fn jwt(expiry: i64) -> String {
    let claims = json!({"exp": expiry, "https://api.openai.com/auth": {"chatgpt_account_id": "account-1"}});
    format!("e30.{}.signed", URL_SAFE_NO_PAD.encode(claims.to_string()))
}

fn sha256(text: &str) -> digest::Digest {
    digest::digest(&digest::SHA256, text.as_bytes())
}

/// The query of the address that telex asks the user to open.
fn shown_query(terminal: &Terminal) -> HashMap<String, String> {
    let raw = terminal.raw();
    let address = raw.split_whitespace().find(|word| word.contains("code_challenge=")).unwrap();
    fields(address.split_once('?').unwrap().1)
}

#[test]
fn a_key_is_checked_and_then_saved_for_the_user_alone() {
    let project = stand_in("groq", [Reply::status(401, "{}"), say("OK")]);
    assert_has(&project.run(&["login", "groq"]).exits(2).err, "Pipe the key");
    assert_has(&project.pipe(&["login", "groq"], "k".repeat(50_000)).exits(2).err, "limit of 16 kB");
    assert_has(&project.run(&["login", "groq", "--api-key", "wrong"]).exits(1).err, "Nothing was saved");
    assert!(!project.path(LOGINS).exists());
    assert_has(&project.pipe(&["login", "groq"], format!("{KEY}\n")).exits(0).out, "now groq/");
    assert_eq!(project.path(LOGINS).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_has(&project.read(SETTINGS), "\"groq/openai/");
    assert_eq!(send(&project, &[]).1["authorization"], format!("Bearer {KEY}"));
}

#[test]
fn a_typed_key_is_unseen_and_a_chosen_default_stays() {
    let project = stand_in("groq", [say("OK")]);
    project.configure(json!({"model": "groq/mine", "providers": {"groq": {"baseUrl": project.server.url()}}}));
    let terminal = Terminal::start(&project, &["login", "groq"]);
    terminal.see("Key").enter(KEY).see("Signed in");
    assert_lacks(&terminal.raw(), KEY);
    assert_has(&project.read(SETTINGS), "groq/mine");
}

#[test]
fn each_provider_gets_its_key_in_its_own_header() {
    for (provider, variable, header, path) in [
        ("azure", "AZURE_API_KEY", "api-key", "/v1/responses"),
        ("openai", "OPENAI_API_KEY", "authorization", "/v1/responses"),
        ("anthropic", "ANTHROPIC_API_KEY", "x-api-key", "/v1/messages"),
        ("gemini", "GEMINI_API_KEY", "x-goog-api-key", "/v1/models/"),
        ("vertex", "GOOGLE_VERTEX_API_KEY", "x-goog-api-key", "/v1/publishers/google/models/"),
        ("bedrock", "AWS_BEARER_TOKEN_BEDROCK", "authorization", "/v1/model/"),
        ("opencode", "OPENCODE_API_KEY", "x-api-key", "/v1/messages"),
    ] {
        let (target, headers) = send(&stand_in(provider, []).with_env(variable, KEY), &[]);
        let with_key: Vec<_> = headers.iter().filter(|(_, value)| value.ends_with(KEY)).map(|(name, _)| name).collect();
        assert!(target.starts_with(path) && with_key == [header], "{provider}: {target} {headers:?}");
    }
}

#[test]
fn openrouter_comes_back_through_the_browser() {
    let project = stand_in("openrouter", [answer(json!({"key": KEY}))]);
    let terminal = Terminal::start(&project, &["login", "openrouter"]);
    terminal.see("2. Sign in with").enter("2").see("2. Elsewhere").enter("1").see("Waiting for the browser");
    let query = shown_query(&terminal);
    let callback = Url::parse(&query["callback_url"]).unwrap();
    let visit = |path: &str| {
        let (mut socket, mut page) =
            (std::net::TcpStream::connect(("127.0.0.1", callback.port().unwrap())).unwrap(), String::new());
        write!(socket, "GET {path}?code=the-code HTTP/1.1\r\nhost: localhost\r\n\r\n").unwrap();
        socket.read_to_string(&mut page).map(|_| page).unwrap()
    };
    assert_has(&visit("/other"), "404");
    assert_has(&visit(callback.path()), "200 OK");
    terminal.see("Signed in");
    let exchange = project.server.last();
    assert_eq!((exchange.target.as_str(), &exchange.body["code"]), ("/v1/auth/keys", &json!("the-code")));
    let verifier = exchange.body["code_verifier"].as_str().unwrap();
    assert_eq!(URL_SAFE_NO_PAD.encode(sha256(verifier)), query["code_challenge"]);
    assert_has(&project.read(LOGINS), KEY);
}

#[test]
fn chatgpt_takes_a_pasted_address() {
    let project = stand_in("codex", [answer(json!({"access_token": jwt(FAR_OFF), "refresh_token": "refresh-1"}))]);
    let terminal = Terminal::start(&project, &["login", "codex"]);
    terminal.see("2. Elsewhere").enter("2").see("or its code");
    let query = shown_query(&terminal);
    terminal.enter("http://localhost:1455/auth/callback?code=stale&state=other").see("not the end of this sign-in");
    terminal.until("the question again", |text| text.matches("or its code").count() == 2);
    terminal.enter(&format!("{}?code=the-code&state={}", query["redirect_uri"], query["state"])).see("Signed in");
    let exchange = fields(&project.server.last().raw);
    assert_eq!(exchange["code"], "the-code");
    assert_eq!(URL_SAFE_NO_PAD.encode(sha256(&exchange["code_verifier"])), query["code_challenge"]);
    let (target, headers) = send(&project, &[]);
    assert_eq!((target.as_str(), headers["chatgpt-account-id"].as_str()), ("/v1/responses", "account-1"));
}

fn store_chatgpt_login(project: &Project, expiry: i64) {
    let renewal = json!({"refreshToken": "refresh-token-one", "expiresAt": expiry});
    let login = json!({"apiKey": jwt(expiry), "baseUrl": project.server.url(), "renewal": renewal});
    project.write(LOGINS, json!({"codex": login}).to_string());
}

#[test]
fn instances_redeem_a_refresh_token_once_between_them() {
    let renewed = json!({"access_token": jwt(FAR_OFF), "refresh_token": "refresh-token-two"});
    let slowly = Reply::status(200, "").pause(300).raw(renewed.to_string());
    let project = stand_in("codex", [slowly, enough(), enough(), enough()]);
    store_chatgpt_login(&project, 1);
    for child in [(); 3].map(|()| project.spawn(&["-p", "go"])) {
        assert_has(&Outcome::of(child).err, "seen");
    }
    let requests = project.server.requests();
    assert_eq!(fields(&requests[0].raw)["refresh_token"], "refresh-token-one");
    assert!(requests[1..].iter().all(|request| request.key() == Some(&jwt(FAR_OFF))));
    assert_has(&project.read(LOGINS), "refresh-token-two");
}

#[test]
fn stored_tokens_are_kept_from_the_model() {
    let project = Project::new([]);
    store_chatgpt_login(&project, FAR_OFF);
    project.write("notes.txt", "found refresh-token-one here");
    let read = project.tool("read_file", json!({"path": "notes.txt"}));
    assert!(read.contains("found") && !read.contains("refresh-token-one"), "{read}");
}

#[test]
fn the_codex_clis_file_is_only_read() {
    let project = stand_in("codex", []);
    let file = |expiry| json!({"tokens": {"access_token": jwt(expiry), "refresh_token": "theirs", "account_id": "a2"}});
    assert_has(&project.run(&["-p", "go"]).exits(2).err, "telex login codex");
    project.write("~/.codex/auth.json", file(FAR_OFF).to_string());
    assert_eq!(send(&project, &[]).1["chatgpt-account-id"], "a2");
    let elsewhere = project.server.url() + "/elsewhere";
    assert!(!send(&project, &["--provider", "codex", "--base-url", &elsewhere]).1.contains_key("authorization"));
    project.write("~/.codex/auth.json", file(1).to_string());
    assert_has(&project.run(&["-p", "go"]).exits(2).err, "has expired");
    assert_eq!((project.server.requests().len(), project.read("~/.codex/auth.json")), (2, file(1).to_string()));
}

#[test]
fn copilot_signs_in_by_a_device_code_and_picks_each_models_wire() {
    let pass = || answer(json!({"token": "pass-1", "expires_at": FAR_OFF}));
    let models = || {
        let model = |id, path| json!({"id": id, "supported_endpoints": [path]});
        answer(json!({"data": [model("claude-sonnet-5.5", "/chat/completions"), model("other", "/v1/messages")]}))
    };
    let offer = json!({"device_code": "d", "user_code": "AB-12", "verification_uri": "http://x.test", "interval": 0});
    let polls = [
        json!({"error": "authorization_pending"}),
        json!({"error": "slow_down", "interval": 0}),
        json!({"access_token": "github-token"}),
    ];
    let project =
        stand_in("copilot", [offer].into_iter().chain(polls).map(answer).chain([pass(), models(), say("OK")]));
    assert_has(&project.run(&["login", "copilot"]).exits(0).out, "AB-12");
    let requests = project.server.requests();
    assert_eq!((requests[4].key(), requests[6].key()), (Some("github-token"), Some("pass-1")));
    project.server.add([pass(), models()]);
    let (target, headers) = send(&project, &["-m", "copilot/other"]);
    assert_eq!(target, "/v1/v1/messages");
    assert_eq!([&headers["authorization"], &headers["x-initiator"]], ["Bearer pass-1", "user"]);
}

/// Works the last request's signature out afresh, as AWS would.
#[track_caller]
fn assert_signed(project: &Project, id: &str, secret: &str, region: &str) {
    let hex = |bytes: &[u8]| bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>();
    let request = project.server.last();
    let (header, time) = (&request.headers["authorization"], &request.headers["x-amz-date"]);
    let names = header.split_once("SignedHeaders=").unwrap().1.split(',').next().unwrap();
    let lines: String = names.split(';').map(|name| format!("{name}:{}\n", request.headers[name])).collect();
    let (path, body) = (request.target.replace('%', "%25"), hex(sha256(&request.raw).as_ref()));
    let canonical = hex(sha256(&format!("POST\n{path}\n\n{lines}\n{names}\n{body}")).as_ref());
    let scope = format!("{}/{region}/bedrock/aws4_request", time.split('T').next().unwrap());
    let text = format!("AWS4-HMAC-SHA256\n{time}\n{scope}\n{canonical}");
    let signature = scope.split('/').chain([&*text]).fold(format!("AWS4{secret}").into_bytes(), |key, part| {
        hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), part.as_bytes()).as_ref().to_vec()
    });
    assert_has(header, &format!("Credential={id}/{scope}"));
    assert_has(header, &format!("Signature={}", hex(&signature)));
}

#[test]
fn aws_credentials_are_found_in_order_and_sign_the_request() {
    let mut project = stand_in("bedrock", []).with_env("AWS_PROFILE", "work");
    let signs_as = |project: &Project, id: &str, region: &str| {
        send(project, &["-m", "bedrock/amazon.nova-pro-v1:0"]);
        assert_signed(project, id, "secret", region);
    };
    let printed =
        |id: &str| format!(r#"echo '{{"AccessKeyId":"{id}","SecretAccessKey":"secret","SessionToken":"t"}}'"#);
    assert_has(&project.run(&["-p", "go"]).exits(2).err, "There are no AWS credentials");
    install(&project, "aws", &format!("[ $AWS_EC2_METADATA_DISABLED = true ] && {}", printed("CLI")));
    signs_as(&project, "CLI", "us-east-1");
    assert_eq!(project.server.last().headers["x-amz-security-token"], "t");
    let config =
        format!("[profile work]\nregion = eu-west-1\ncredential_process = {}\n[default]\nregion = no", printed("OWN"));
    project.write("~/.aws/config", config);
    signs_as(&project, "OWN", "eu-west-1");
    project.write("~/.aws/credentials", "[work]\r\naws_access_key_id=FILE\r\naws_secret_access_key = secret\r\n");
    signs_as(&project, "FILE", "eu-west-1");
    project = project.with_env("AWS_ACCESS_KEY_ID", "SET").with_env("AWS_SECRET_ACCESS_KEY", "secret");
    signs_as(&project.with_env("AWS_REGION", "us-west-2"), "SET", "us-west-2");
}

#[test]
fn other_programs_credentials_choose_no_provider() {
    let variables = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "GITHUB_TOKEN", "GOOGLE_APPLICATION_CREDENTIALS"];
    let project = variables.iter().fold(Project::unconfigured([]), |project, name| project.with_env(name, "x"));
    project.write("~/.codex/auth.json", "{}");
    assert_has(&project.run(&["-p", "go"]).exits(2).err, "No model is set up");
}

#[test]
fn google_credentials_come_from_a_users_file_or_gcloud() {
    let project = stand_in("vertex", []).with_env("GOOGLE_CLOUD_PROJECT", "p");
    assert_has(&project.run(&["-p", "go"]).exits(2).err, "no Google credentials");
    install(&project, "gcloud", "echo from-gcloud");
    assert_eq!(send(&project, &[]).1["authorization"], "Bearer from-gcloud");
    let file = json!({"type": "authorized_user", "client_id": "c", "client_secret": "s", "refresh_token": "r"});
    project.write("~/.config/gcloud/application_default_credentials.json", file.to_string());
    project.server.add([answer(json!({"access_token": "from-file", "expires_in": 3600}))]);
    let (target, headers) = send(&project, &["-m", "vertex/claude-x"]);
    assert_has(&target, "/v1/projects/p/locations/global/publishers/anthropic/models/claude-x:");
    assert_eq!(headers["authorization"], "Bearer from-file");
    assert_eq!(fields(&project.server.requests()[1].raw)["refresh_token"], "r");
}

#[test]
fn a_service_account_signs_its_own_assertion() {
    use rustls::pki_types::{PrivatePkcs8KeyDer, pem::PemObject};
    let pem = std::process::Command::new("openssl").args(["genpkey", "-algorithm", "RSA"]).output().unwrap().stdout;
    let project = stand_in("vertex", [answer(json!({"access_token": "granted"}))]);
    let key = String::from_utf8(pem.clone()).unwrap();
    let file = json!({"type": "service_account", "client_email": "a@b.test", "project_id": "own", "private_key": key});
    let path = project.write("~/key.json", file.to_string()).path("~/key.json");
    let project = project.with_env("GOOGLE_APPLICATION_CREDENTIALS", path.to_str().unwrap());
    let (target, headers) = send(&project, &[]);
    assert_has(&target, "/projects/own/locations/global/publishers/google/models/");
    assert_eq!(headers["authorization"], "Bearer granted");
    let form = fields(&project.server.requests()[0].raw);
    let (message, signed) = form["assertion"].rsplit_once('.').unwrap();
    let der = PrivatePkcs8KeyDer::from_pem_slice(&pem).unwrap();
    let pair = signature::RsaKeyPair::from_pkcs8(der.secret_pkcs8_der()).unwrap();
    let public = signature::UnparsedPublicKey::new(&signature::RSA_PKCS1_2048_8192_SHA256, pair.public().as_ref());
    assert!(public.verify(message.as_bytes(), &URL_SAFE_NO_PAD.decode(signed).unwrap()).is_ok());
}

#[test]
fn logout_removes_one_login_or_all() {
    let project = Project::unconfigured([]).with_env("XAI_API_KEY", KEY);
    let login = json!({"apiKey": "stored", "baseUrl": project.server.url()});
    project.write(LOGINS, json!({"groq": login, "xai": login}).to_string());
    assert_has(&project.run(&["logout", "gorq"]).exits(2).err, "no provider");
    assert_has(&project.run(&["logout", "groq"]).exits(0).out, "Signed out of groq.");
    assert_has(&project.read(LOGINS), "xai");
    assert_has(&project.run(&["logout"]).exits(0).out, "xai still has a key, from XAI_API_KEY");
    assert_lacks(&project.read(LOGINS), "stored");
}

#[test]
fn logout_all_asks_first_and_removes_only_what_is_telexs() {
    let project = Project::new([say("Hello.")]);
    let folder = project.path("~/.local/share/telex");
    let project = project.with_env("TELEX_HOME", folder.to_str().unwrap());
    let inside = |name: &str| format!("~/.local/share/telex/{name}");
    for name in ["config.json", "credentials.json", "thesis.txt", "checkpoints/epoch-1/weights"] {
        project.write(&inside(name), "{}");
    }
    project.run(&["-p", "hi"]).exits(0);
    assert_has(&project.run(&["logout", "--all"]).exits(2).err, "--yes");
    assert_eq!(project.chats().len(), 1);
    project.run(&["logout", "--all", "--yes"]).exits(0);
    assert!(project.chats().is_empty() && !folder.join("config.json").exists() && !project.path(LOGINS).exists());
    assert!(folder.join("thesis.txt").exists() && folder.join("checkpoints/epoch-1/weights").exists());
}

#[test]
fn the_wizard_signs_in_to_another_provider() {
    let project = stand_in("groq", [answer(json!({"data": [{"id": "alpha"}]})), say("OK")]);
    let terminal = Terminal::start(&project, &["config", "init"]);
    let choose = |label: &str| {
        let text = terminal.see(label).text();
        let line = text.lines().rfind(|line| line.contains(label)).unwrap();
        terminal.enter(line.trim().split('.').next().unwrap());
    };
    choose("Another provider");
    choose("Groq");
    terminal.see("Key").enter(KEY);
    choose("alpha");
    terminal.see("groq/alpha works");
    assert_has(&project.read(LOGINS), KEY);
}

#[test]
fn a_login_to_borrowed_credentials_stores_no_secret() {
    let project = stand_in("codex", [enough()]);
    project.write("~/.codex/auth.json", json!({"tokens": {"access_token": jwt(FAR_OFF)}}).to_string());
    assert_has(&project.run(&["login", "codex"]).exits(0).out, "now codex/");
    assert!(!project.path(LOGINS).exists());
    assert_eq!(send(&project, &[]).1["authorization"], format!("Bearer {}", jwt(FAR_OFF)));
}

#[test]
fn the_account_is_asked_for_its_balance_or_limits() {
    let balance = json!({"balance_infos": [{"currency": "USD", "total_balance": "12.4"}]});
    let project = stand_in("deepseek", [answer(balance)]).with_env("DEEPSEEK_API_KEY", KEY);
    assert_has(&project.run(&["-p", "/status"]).exits(0).out, "$12.40");
    assert_eq!((project.server.last().target.as_str(), project.server.last().key()), ("/user/balance", Some(KEY)));

    let window = json!({"used_percent": 40, "limit_window_seconds": 18_000, "reset_at": FAR_OFF});
    let project = stand_in("codex", [answer(json!({"rate_limit": {"primary_window": window}}))]);
    store_chatgpt_login(&project, FAR_OFF);
    assert_has(&project.run(&["-p", "/status"]).exits(0).out, "5 hours");
    assert_eq!(project.server.last().target, "/v1/wham/usage");
}
