//! The first run: provider, key and model, each checked against the endpoint before any is saved.

use super::login::{self, Given};
use super::model;
use crate::app::App;
use crate::config::{self, table};
use crate::error::{Kind, Result};
use crate::gate::Mode;
use crate::http;
use crate::protocol::Choice;
use crate::provider::failure::Class;
use crate::provider::{ApiKey, Model, Provider, rows};

/// What to ask next. A failed check goes back to the answer that caused it.
#[derive(Clone, Copy)]
enum Stage {
    Provider,
    Address,
    Key,
    SignIn,
    Model,
}

pub async fn run(app: &App) -> Result<()> {
    let (ui, setup) = (&app.ui, app.setup());
    let mut provider = Provider::custom(rows::CUSTOM.name, "");
    let (mut stage, mut given) = (Stage::Provider, Given::default());
    if offers_plain(app) {
        ui.say("Welcome to telex. For a screen reader or plain text, type plain and press Enter.");
    }
    let model = loop {
        stage = match stage {
            Stage::Provider => {
                provider = choose_provider(app, &provider).await?;
                if provider.row.needs_key() { Stage::SignIn } else { Stage::Address }
            }
            Stage::Address => {
                let typed = ui.text("Address, up to /chat/completions", &provider.base_url, false).await?;
                let address = if typed.contains("://") { typed } else { format!("http://{typed}") };
                match http::parse_url(&address) {
                    Ok(_) => {
                        (provider.base_url, provider.key) = (address, None);
                        if provider.name == rows::CUSTOM.name { Stage::Key } else { Stage::Model }
                    }
                    Err(error) => {
                        ui.error(&error);
                        Stage::Address
                    }
                }
            }
            Stage::Key => {
                let value = ui.text("Key (empty for none)", "", true).await?;
                provider.key = (!value.is_empty()).then(|| ApiKey { value, source: "what you typed".into() });
                Stage::Model
            }
            Stage::SignIn => match login::obtain(app, &mut provider).await {
                Ok(obtained) => {
                    given = obtained;
                    Stage::Model
                }
                Err(error) if error.kind == Kind::Interrupted || !ui.0.is_attended() => {
                    return Err(error);
                }
                Err(error) => {
                    ui.error(&error);
                    Stage::Provider
                }
            },
            Stage::Model => {
                // The clouds refuse a listing even to credentials that work.
                let lists = !matches!(provider.row.sign_in, rows::SignIn::Aws | rows::SignIn::Google);
                let (id, checked) = match setup.providers.list_models(&provider).await {
                    Err(failure)
                        if lists && matches!(failure.class, Class::Auth | Class::Unreachable | Class::Setup) =>
                    {
                        (String::new(), Err(failure))
                    }
                    // Not every server lists its models.
                    listed => {
                        let id = model::choose(ui, &listed.unwrap_or_default(), provider.row.default_model).await?;
                        let model = setup.providers.with(&provider, &id)?;
                        ui.info(format!("Checking {id} at {}.", provider.address()));
                        (id, model.check().await.map(|()| model))
                    }
                };
                let failure = match checked {
                    Ok(model) => break model,
                    Err(failure) => failure,
                };
                ui.warn(failure.explain(&provider, &id).message);
                match failure.class {
                    Class::Auth | Class::Setup if provider.row.needs_key() => Stage::SignIn,
                    Class::Auth | Class::Setup => Stage::Key,
                    Class::BadRequest => Stage::Model,
                    _ => Stage::Provider,
                }
            }
        };
    };
    save(app, &model, if provider.row.needs_key() { given } else { Given::typed(&provider) })?;
    if app.setup().settings.origin(table::MODE).is_none() {
        let modes = [Mode::Default, Mode::Normal];
        let choices = modes.iter().map(|mode| Choice::new(mode.name(), mode.meaning())).collect();
        // Closing this question keeps the default.
        if let Ok(1) = ui.pick("What may telex do without asking?", choices).await {
            config::edit(&app.launch.dirs.settings_file(), &table::split(table::MODE.name), |_| {
                Ok(Some("normal".into()))
            })?;
            app.gate.set_mode(Mode::Normal);
            app.reload()?;
        }
    }
    Ok(())
}

fn offers_plain(app: &App) -> bool {
    !app.setup().settings.get(table::PLAIN) && !app.launch.env.is_dumb_terminal()
}

async fn choose_provider(app: &App, last: &Provider) -> Result<Provider> {
    let mut kinds = vec![
        Choice::new("OpenRouter", "one key for hundreds of models"),
        Choice::new("A local server", "Ollama, llama.cpp, LM Studio or vLLM"),
        Choice::new("A custom address", "any OpenAI-compatible endpoint"),
        Choice::new("Another provider", "OpenAI, Anthropic, Gemini, DeepSeek and more"),
    ];
    kinds.extend(offers_plain(app).then(|| Choice::new("plain mode", "for screen readers and simple terminals")));
    let name = match app.ui.pick("Provider", kinds).await? {
        4 => {
            config::edit(&app.launch.dirs.settings_file(), &table::split(table::PLAIN.name), |_| {
                Ok(Some(true.into()))
            })?;
            app.reload()?;
            return Box::pin(choose_provider(app, last)).await;
        }
        0 => "openrouter",
        2 => {
            return Ok(Provider::custom(rows::CUSTOM.name, if last.row.needs_key() { "" } else { &last.base_url }));
        }
        3 => login::choose_hosted(app).await?,
        _ => {
            let rows: Vec<_> = rows::ROWS.iter().filter(|row| !row.needs_key()).collect();
            rows[app
                .ui
                .pick("Which one", rows.iter().map(|row| Choice::new(row.title, row.base_url)).collect())
                .await?]
                .name
        }
    };
    app.setup().providers.get(name).cloned()
}

fn save(app: &App, model: &Model, given: Given) -> Result<()> {
    let dirs = &app.launch.dirs;
    login::save(app, &model.provider, given)?;
    login::set(app, &["model"], |_| model.name().into())?;
    app.reload()?;
    app.set_model(app.setup().providers.model(&model.name(), None)?);
    app.ui.say(format!("{} works. Saved in {}.", model.name(), app.workspace().show(&dirs.settings_file())));
    Ok(())
}
