//! `/usage`: the ledger's totals, and what a provider says of the account.

use super::{Flow, misuse};
use crate::app::App;
use crate::error::{Error, Result};
use crate::protocol::{Bar, Report, Usage};
use crate::provider::ledger::Line;
use crate::text::{count, dollars, short_number};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use std::collections::BTreeMap;

const DAYS: usize = 14;
const MONTHS: usize = 12;

#[derive(Default)]
struct Total {
    usage: Usage,
    requests: usize,
    unpriced: usize,
}

impl Total {
    fn add(&mut self, usage: Usage) {
        self.usage += usage;
        self.requests += 1;
        self.unpriced += usize::from(usage.cost.is_none());
    }

    fn tokens(&self) -> u64 {
        self.usage.input.saturating_add(self.usage.output)
    }

    fn words(&self) -> String {
        let cost = match (self.usage.cost, self.unpriced) {
            (None, _) => "cost unknown".into(),
            (Some(cost), 0) => dollars(cost),
            (Some(cost), unpriced) => format!("{} and {unpriced} of unknown cost", dollars(cost)),
        };
        let cached = self.usage.cached.saturating_mul(100) / self.usage.input.max(1);
        let (input, output) = (short_number(self.usage.input), short_number(self.usage.output));
        format!("{}, {input} in ({cached}% cached), {output} out, {cost}", count(self.requests, "request"))
    }
}

/// The totals of all lines, and by model, day and month.
fn add_up(lines: impl Iterator<Item = Line>) -> (Total, [BTreeMap<String, Total>; 3]) {
    let (zone, mut all, mut groups) = (TimeZone::system(), Total::default(), <[BTreeMap<String, Total>; 3]>::default());
    for line in lines {
        let day = zone.to_datetime(Timestamp::from_second(line.time).unwrap_or_default()).date().to_string();
        let month = crate::text::head(&day, 7).to_owned();
        groups
            .iter_mut()
            .zip([line.model, day, month])
            .for_each(|(group, key)| group.entry(key).or_default().add(line.usage));
        all.add(line.usage);
    }
    (all, groups)
}

fn bars(heading: &str, rows: Vec<(String, Total)>) -> Report {
    let most = rows.iter().map(|(_, total)| total.tokens()).max().unwrap_or_default().max(1);
    let bar = |(label, total): (String, Total)| Bar {
        label,
        share: total.tokens() as f64 / most as f64,
        text: total.words(),
    };
    Report::Bars(heading.into(), rows.into_iter().map(bar).collect())
}

pub async fn usage(app: &App, arguments: &str) -> Result<Flow> {
    if !arguments.is_empty() {
        return Err(misuse("usage", arguments));
    }
    let lines = app.launch.ledger.lines(false);
    let (all, [models, days, months]) =
        tokio::task::spawn_blocking(|| add_up(lines)).await.map_err(|_| Error::failure("Cannot read the ledger."))?;
    if all.requests == 0 {
        app.ui.say("No request has been recorded yet.");
        return Ok(Flow::Continue);
    }
    let mut models: Vec<_> = models.into_iter().collect();
    models.sort_by_key(|(_, total)| std::cmp::Reverse(total.tokens()));
    app.ui.say(format!("In all: {}.", all.words()));
    app.ui.report(bars("By model", models));
    app.ui.report(bars("By day", days.into_iter().rev().take(DAYS).collect()));
    app.ui.report(bars("By month", months.into_iter().rev().take(MONTHS).collect()));
    Ok(Flow::Continue)
}

/// The part of `/status` that only some providers have.
pub async fn report_account(app: &App) {
    let Ok(model) = app.model() else { return };
    app.count_monthly_tokens();
    let mut rows = Vec::from_iter(
        app.monthly_tokens()
            .map(|tokens| ("this month".into(), format!("{} tokens through telex", short_number(tokens)))),
    );
    let account = model.account().await.unwrap_or_else(|failure| {
        rows.push(("account".into(), failure.explain(&model.provider, &model.id).message));
        None
    });
    let account = account.unwrap_or_default();
    rows.extend(account.balance.map(|balance| ("balance".into(), balance)));
    let bar = |window: &crate::provider::account::Window| {
        let reset = window.resets_at.and_then(|time| Timestamp::from_second(time).ok());
        let reset =
            reset.map(|time| TimeZone::system().to_datetime(time).strftime(", resets %a %d %b %H:%M").to_string());
        Bar {
            label: window.name.clone(),
            share: window.used_percent / 100.0,
            text: format!("{:.0}% used{}", window.used_percent, reset.unwrap_or_default()),
        }
    };
    if !rows.is_empty() {
        app.ui.report(Report::Rows(String::new(), rows));
    }
    if !account.windows.is_empty() {
        app.ui.report(Report::Bars("Limits".into(), account.windows.iter().map(bar).collect()));
    }
}
