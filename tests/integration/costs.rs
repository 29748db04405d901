//! The ledger, limits on spending, and cache misses.

use crate::support::*;
use serde_json::{Value, json};

fn using(reply: Reply, usage: Value) -> Reply {
    reply.stop("stop").usage(usage).raw("data: [DONE]\n\n")
}

fn costing(dollars: f64, step: usize) -> Reply {
    using(
        Reply::stream().calls(&[("list_files", json!({"depth": step + 1}))]),
        json!({"prompt_tokens": 100, "cost": dollars}),
    )
}

#[test]
fn a_request_is_priced_on_the_model_that_answered_or_shown_as_unknown() {
    let million =
        || using(Reply::stream().text("ok"), json!({"prompt_tokens": 1_000_000, "completion_tokens": 1_000_000}));
    let project = Project::new([Reply::status(503, ""), million(), million()]);
    project.configure(json!({"fallbackModels": ["groq/openai/gpt-oss-120b"], "providers": {"groq": {"baseUrl": project.server.url()}}}));
    project.run(&["-p", "go"]).exits(0);
    Terminal::start(&project, &["-c", "again"]).see("1M out · cost unknown").see("$0.75+");
    let usage = project.run(&["usage"]).exits(0).out;
    assert_has(&usage, "groq/openai/gpt-oss-120b: 1 request, 1M in (0% cached), 1M out, $0.75\n");
    assert_has(&usage, "custom/test-model: 1 request, 1M in (0% cached), 1M out, cost unknown\n");
    assert_eq!(
        usage.matches(": 2 requests, 2M in (0% cached), 2M out, $0.75 and 1 of unknown cost").count(),
        3,
        "{usage}"
    );
    Terminal::start(&project, &["usage"]).see("██████████ 1 request");
}

#[test]
fn instances_share_the_ledger_and_a_stored_one_opens_despite_a_torn_line() {
    let project = Project::new(vec![say("ok"); 9]);
    project.write("~/.local/share/telex/usage/2026-12.jsonl", include_str!("../fixtures/ledger-1.jsonl"));
    let children: Vec<_> = (0..8).map(|_| project.spawn(&["-p", "go"])).collect();
    children.into_iter().for_each(|child| drop(Outcome::of(child).exits(0)));
    project.run(&["--no-session", "-p", "go"]).exits(0);
    let usage = project.run(&["usage"]).exits(0).out;
    assert_has(&usage, "custom/test-model: 8 requests, 800 in (60% cached), 80 out");
    assert_has(&usage, "2026-12: 2 requests, 3k in (33% cached), 30 out, $0.50 and 1 of unknown cost");
}

#[test]
fn max_cost_stops_and_the_spend_limit_warns_once_a_chat() {
    let project = Project::new((0..9).map(|step| costing(0.4, step)));
    let first = project.configure(json!({"spendLimitUsd": 0.5})).run(&["--max-cost", "1", "-p", "go"]).exits(4).err;
    assert_has(&first, "Stopped at the cost limit: $1.20 spent of $1.00.");
    assert_eq!((project.server.requests().len(), first.matches("over your spendLimitUsd").count()), (3, 1));
    assert_lacks(&project.run(&["-c", "--max-cost", "0.1", "-p", "go"]).exits(4).err, "spendLimitUsd");
    assert_has(&Project::new([say("ok")]).run(&["--max-cost", "1", "-p", "go"]).exits(0).err, "cost is not known");
}

#[test]
fn fault_65_a_large_cache_miss_is_explained() {
    let reply = |cached: u64| {
        using(
            Reply::stream().text("ok"),
            json!({"prompt_tokens": 10_000, "prompt_tokens_details": {"cached_tokens": cached}}),
        )
    };
    let project = Project::new([9000, 9900, 0, 9900, 0, 9900, 0].map(reply));
    let notes = |args: &[&str]| project.run(&[args, &["-p", "go"]].concat()).exits(0).err;
    assert_eq!([notes(&[]), notes(&["-c"])], ["", ""]);
    assert_eq!(
        notes(&["-c", "-m", "other"]),
        "note: 10k tokens missed the cache, because the model changed from custom/test-model.\n"
    );
    notes(&["-c"]);
    assert_has(&notes(&["-c", "--no-tools"]), "the set of tools changed");
    notes(&["-c"]);
    let (log, times) = (project.chats().remove(0), regex::Regex::new(r#""time":\d+"#).unwrap());
    let an_hour_ago = format!("\"time\":{}", jiff::Timestamp::now().as_millisecond() - 3_600_000);
    std::fs::write(&log, &*times.replace_all(&std::fs::read_to_string(&log).unwrap(), an_hour_ago)).unwrap();
    assert_has(&notes(&["-c"]), "the chat was idle for 60 minutes");
}

#[test]
fn the_prompt_and_status_show_a_balance_and_the_months_tokens() {
    let balance = json!({"is_available": true, "balance_infos": [{"currency": "USD", "total_balance": "12.40"}]});
    let project = Project::unconfigured([say("ok"), Reply::status(200, &balance.to_string()), say("ok")]);
    let provider = json!({"baseUrl": project.server.url(), "apiKey": KEY});
    project.configure(json!({"providers": {"deepseek": provider, "xiaomi": provider}}));
    Terminal::sized(&project, &["-m", "deepseek", "go"], 160)
        .see("100 in")
        .idle()
        .enter("/status")
        .see("balance  $12.40")
        .see("$12.40 left");
    Terminal::sized(&project, &["-m", "xiaomi", "go"], 160).see("110 this month");
    assert_has(&project.run(&["-m", "xiaomi", "-p", "/status"]).exits(0).out, "this month: 110 tokens");
}
