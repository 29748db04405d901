//! Choosing a model.

use super::Flow;
use crate::app::App;
use crate::error::Result;
use crate::protocol::{Choice, Ui};

pub async fn switch(app: &App, reference: &str) -> Result<Flow> {
    let (setup, current) = (app.setup(), app.model());
    let model = if reference.is_empty() {
        let current = current?;
        let mut ids = current.provider.models.clone();
        match setup.providers.list_models(&current.provider).await {
            Ok(listed) => ids.extend(listed.into_iter().filter(|id| !current.provider.models.contains(id))),
            Err(failure) => app.ui.warn(failure.explain(&current.provider, &current.id).message),
        }
        if !app.ui.0.is_attended() {
            app.ui.say(format!("The model is {}. Its provider has:\n{}", current.name(), ids.join("\n")));
            return Ok(Flow::Continue);
        }
        setup.providers.with(&current.provider, &choose(&app.ui, &ids, &current.id).await?)?
    } else {
        setup.providers.model(reference, current.as_ref().ok().map(|model| model.provider.name.as_str()))?
    };
    app.ui.say(format!("The model is now {}.", model.name()));
    app.set_model(model);
    Ok(Flow::Continue)
}

/// The models that are known without asking any provider.
pub fn complete(app: &App, before: &[&str]) -> Vec<Choice> {
    let (setup, mut choices) = (app.setup(), Vec::new());
    for provider in setup.providers.ready().filter(|_| before.is_empty()) {
        let ids =
            provider.models.iter().map(String::as_str).chain([provider.row.default_model]).filter(|id| !id.is_empty());
        choices.extend(ids.map(|id| Choice::new(format!("{}/{id}", provider.name), "")));
    }
    choices
}

/// One of `ids`, with `preferred` first, or any other that the user types.
pub async fn choose(ui: &Ui, ids: &[String], preferred: &str) -> Result<String> {
    let mut ids: Vec<_> = ids.iter().map(String::as_str).collect();
    ids.sort_by_key(|id| *id != preferred);
    if !ids.is_empty() {
        let options = ids.iter().chain(&["Another model"]).map(|id| Choice::new(*id, "")).collect();
        if let Some(id) = ids.get(ui.pick("Model", options).await?) {
            return Ok((*id).into());
        }
    }
    ui.text("The model's id", if ids.is_empty() { preferred } else { "" }, false).await
}
