//! What a provider says of the account: its balance and its limits.

use super::failure::{Class, Failure};
use super::wire::Outgoing;
use super::{Model, auth, stream};
use crate::{http, text};
use serde_json::Value;
use std::time::{Duration, Instant};

const KEPT_FOR: Duration = Duration::from_secs(30);
const TIMEOUT: Duration = Duration::from_secs(3);
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
pub struct Account {
    /// With its currency, as in "$12.40".
    pub balance: Option<String>,
    pub windows: Vec<Window>,
}

/// A limit that fills up and resets.
#[derive(Debug, Clone, serde::Serialize, serde::Deserialize)]
pub struct Window {
    /// As in "5 hours" or "week".
    pub name: String,
    pub used_percent: f64,
    /// Seconds since 1970.
    pub resets_at: Option<i64>,
}

impl Model {
    /// Asks the provider, unless it answered a moment ago. `None` if it has nothing of the kind to tell.
    pub async fn account(&self) -> Result<Option<Account>, Failure> {
        let (suffix, path, read): (_, _, fn(&Value) -> Account) = match self.provider.row.name {
            "deepseek" => ("/v1", "/user/balance", balance),
            "codex" => ("/codex", "/wham/usage", limits),
            _ => return Ok(None),
        };
        let heard = &self.provider.live.session.account;
        if let Some((_, account)) = heard.lock().as_ref().filter(|(when, _)| when.elapsed() < KEPT_FOR) {
            return Ok(Some(account.clone()));
        }
        let late = |_| Failure::new(Class::Unreachable, format!("nothing came for {} s", TIMEOUT.as_secs()));
        let account = read(&tokio::time::timeout(TIMEOUT, self.ask_account(suffix, path)).await.map_err(late)??);
        *heard.lock() = Some((Instant::now(), account.clone()));
        Ok(Some(account))
    }

    /// What [`Self::account`] last heard in this process. It reads nothing, so a prompt may call it at every key.
    pub fn known_account(&self) -> Option<Account> {
        self.provider.live.session.account.lock().as_ref().map(|(_, account)| account.clone())
    }

    /// `path` stands in place of the `suffix` of the models' address.
    async fn ask_account(&self, suffix: &str, path: &str) -> Result<Value, Failure> {
        let base_url = self.provider.base_url.trim_end_matches('/').trim_end_matches(suffix).into();
        let endpoint = auth::Endpoint { base_url, wire: super::Wire::Chat };
        let outgoing = Outgoing { path: path.into(), ..Outgoing::default() };
        let request = auth::request(&self.services, &self.provider, &endpoint, outgoing, None).await?;
        let body = http::read_body(stream::send(request).await?, MAX_BYTES).await?;
        serde_json::from_slice(&body).map_err(|_| Failure::new(Class::NotAnApi, ""))
    }
}

fn balance(reply: &Value) -> Account {
    let amount = |entry: &Value| {
        let total: f64 = entry["total_balance"].as_str()?.parse().ok()?;
        Some(match entry["currency"].as_str()? {
            "USD" => format!("${total:.2}"),
            other => format!("{total:.2} {}", other.replace(|c: char| !c.is_ascii_alphabetic(), "")),
        })
    };
    let amounts: Vec<_> = reply["balance_infos"].as_array().into_iter().flatten().filter_map(amount).collect();
    Account { balance: (!amounts.is_empty()).then(|| amounts.join(" + ")), windows: Vec::new() }
}

fn limits(reply: &Value) -> Account {
    let window = |name: &str| {
        let window = &reply["rate_limit"][name];
        let name = match window["limit_window_seconds"].as_u64()?.div_ceil(3600) as usize {
            168 => "week".into(),
            hours if hours >= 24 => text::count(hours / 24, "day"),
            hours => text::count(hours, "hour"),
        };
        Some(Window { name, used_percent: window["used_percent"].as_f64()?, resets_at: window["reset_at"].as_i64() })
    };
    Account { balance: None, windows: ["primary_window", "secondary_window"].into_iter().filter_map(window).collect() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn balances_keep_their_currencies() {
        let infos = [("USD", "12.4"), ("CNY", "3.00")].map(|(c, n)| json!({"currency": c, "total_balance": n}));
        assert_eq!(balance(&json!({"balance_infos": infos})).balance.unwrap(), "$12.40 + 3.00 CNY");
        assert_eq!(balance(&json!([])).balance, None);
    }

    #[test]
    fn windows_are_named_by_their_length() {
        let window = |seconds| json!({"used_percent": 40, "limit_window_seconds": seconds, "reset_at": 9});
        let reply = json!({"rate_limit": {"primary_window": window(18_000), "secondary_window": window(604_800)}});
        let names: Vec<_> = limits(&reply).windows.into_iter().map(|window| window.name).collect();
        assert_eq!(names, ["5 hours", "week"]);
    }
}
