//! `/local`: from a running server to a profile.

use super::{Flow, misuse, model};
use crate::app::App;
use crate::config;
use crate::error::{Error, Result};
use crate::protocol::{Choice, Event, ToolEnd, ToolStart, Ui};
use crate::provider::Provider;
use crate::provider::local::{self, Found, OLLAMA};
use crate::text;
use std::time::Instant;

/// Models that call tools, from small to large.
const SUGGESTED: [&str; 3] = ["qwen3:8b", "gpt-oss:20b", "qwen3-coder:30b"];
const BAR_CELLS: usize = 20;

pub async fn run(app: &App, arguments: &str) -> Result<Flow> {
    let (address, wanted) = match *arguments.split_whitespace().collect::<Vec<_>>() {
        [] => (None, None),
        [word] if is_address(word) => (Some(word), None),
        [id] => (None, Some(id)),
        [address, id] => (Some(address), Some(id)),
        _ => return Err(misuse("local", arguments)),
    };
    let address = address.map(local::full_address).transpose()?;
    let found = local::discover(&app.setup().providers, address.as_deref()).await?;
    let (server, id) = choose(app, &found, wanted).await?;
    save(app, server, &id)?;
    let setup = app.setup();
    let model = setup.providers.with(setup.providers.get(&server.name)?, &id)?;
    if server.name == OLLAMA {
        local::learn(&model).await;
    }
    let window = model.facts().window.map(|tokens| format!(", with a window of {tokens} tokens")).unwrap_or_default();
    app.ui.say(format!("Saved the profile \"{}\" for {}{window}.", server.name, server.address()));
    model::adopt(app, model);
    Ok(Flow::Continue)
}

/// `host:8080` is an address, and `qwen3:8b` a model.
fn is_address(word: &str) -> bool {
    let has_port = word.rsplit_once(':').is_some_and(|(_, port)| port.trim_end_matches("/v1").parse::<u16>().is_ok());
    has_port || word.contains("://") || word == "localhost" || word.parse::<std::net::Ipv4Addr>().is_ok()
}

async fn choose<'a>(app: &App, found: &'a [Found], wanted: Option<&str>) -> Result<(&'a Provider, String)> {
    let all = found.iter().flat_map(|server| server.models.iter().map(|id| (&server.provider, id.clone())));
    let is_wanted = |id: &str| wanted.is_none_or(|wanted| wanted == id || id.strip_suffix(":latest") == Some(wanted));
    let mut offers: Vec<_> = all.filter(|(_, id)| is_wanted(id)).collect();
    if offers.len() > 1 {
        let place = |server: &Provider| format!("{} at {}", server.row.title, server.address());
        let options = offers.iter().map(|(server, id)| Choice::new(id, place(server))).collect();
        return Ok(offers.swap_remove(app.ui.pick("Local model", options).await?));
    } else if let Some(only) = offers.pop() {
        return Ok(only);
    }
    let Some(ollama) = found.iter().map(|server| &server.provider).find(|server| server.name == OLLAMA) else {
        let what = wanted.map_or("a model".into(), |id| format!("\"{id}\""));
        return Err(
            Error::failure(format!("No local server has {what}.")).hint("Load it there, then use /local again.")
        );
    };
    let id = match wanted {
        Some(id) => app.ui.confirm(&format!("Ollama does not have {id}. Download it?")).await.map(|()| id.into())?,
        None => {
            app.ui.say("Ollama has no model yet. Choose one to download, or name one with /local MODEL.");
            model::choose(&app.ui, &SUGGESTED.map(String::from), "").await?
        }
    };
    pull(app, ollama, &id).await?;
    Ok((ollama, id))
}

/// The live row of a download, which ends even when the command is interrupted.
struct Download<'a> {
    ui: &'a Ui,
    began: Instant,
    is_whole: bool,
}

impl Drop for Download<'_> {
    fn drop(&mut self) {
        self.ui.emit(Event::ToolEnd(ToolEnd {
            name: "pull".into(),
            summary: if self.is_whole { "downloaded" } else { "stopped" }.into(),
            failed: !self.is_whole,
            elapsed: self.began.elapsed(),
            ..ToolEnd::default()
        }));
    }
}

async fn pull(app: &App, ollama: &Provider, id: &str) -> Result<()> {
    let (ui, mut quarters_said) = (&app.ui, 0);
    let start = ToolStart { name: "pull".into(), verb: "pull".into(), subject: id.into(), ..ToolStart::default() };
    ui.emit(Event::ToolStart(start));
    let mut download = Download { ui, began: Instant::now(), is_whole: false };
    let progress = |done: u64, total: u64| {
        let percent = (done as f64 * 100.0 / total as f64) as usize;
        let words = format!("{percent}% of {}", text::byte_size(total));
        ui.emit(Event::ToolProgress(format!("[{:-<BAR_CELLS$}] {words}", "#".repeat(percent * BAR_CELLS / 100))));
        // Plain mode has no live row.
        if percent / 25 > quarters_said {
            quarters_said = percent / 25;
            ui.info(format!("{id}: {words}"));
        }
    };
    let pulled = local::pull(&app.setup().providers.services, ollama, id, progress).await;
    download.is_whole = pulled.is_ok();
    pulled.map_err(|failure| {
        failure.explain(ollama, id).hint("Check the model's name and Ollama's network. A new try resumes the download.")
    })
}

fn save(app: &App, server: &Provider, id: &str) -> Result<()> {
    let (name, setup) = (&server.name, app.setup());
    let set = |path: &[&str], value: String| {
        let path: Vec<_> = path.iter().map(|part| (*part).to_owned()).collect();
        config::edit(&app.launch.dirs.settings_file(), &path, |_| Ok(Some(value.into())))
    };
    match setup.providers.get(name) {
        Ok(known) if known.base_url == server.base_url => {}
        // The key would follow the provider to the new address.
        Ok(known) if known.key.is_some() => {
            return Err(Error::usage(format!("The provider \"{name}\" has a key for {}.", known.address())).hint(
                format!("Give this one its own name: telex config set providers.NAME.baseUrl {}", server.address()),
            ));
        }
        _ => set(&["providers", name, "baseUrl"], server.base_url.clone())?,
    }
    set(&["profiles", name, "model"], format!("{name}/{id}"))?;
    app.reload()
}
