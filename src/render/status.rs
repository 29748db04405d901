//! What the prompt says about the chat, shortened to fit.

use super::{Look, activity, safe};
use crate::app::App;
use crate::gate::Mode;
use crate::text::{dollars, short_number};
use nu_ansi_term::Style;
use unicode_width::UnicodeWidthStr;

pub struct Status {
    /// `provider/model`.
    pub model: String,
    pub mode: Mode,
    pub context_percent: u64,
    pub effort: Option<String>,
    pub cost: Option<String>,
    /// The balance, and the month's tokens.
    pub account: Vec<String>,
    pub plan: Option<(usize, usize)>,
    pub waiting: usize,
}

impl Status {
    pub fn of(app: &App) -> Self {
        let (model, conversation) = (app.model().ok(), app.conversation());
        let chat = conversation.chat.lock();
        Self {
            context_percent: model
                .as_ref()
                .map_or(0, |model| chat.state().context_tokens.saturating_mul(100) / model.window()),
            effort: model.as_ref().and_then(|model| model.options.thinking.clone()),
            account: [
                model
                    .as_ref()
                    .and_then(|model| Some(format!("{} left", safe::inert(&model.known_account()?.balance?)))),
                app.monthly_tokens().map(|tokens| format!("{} this month", short_number(tokens))),
            ]
            .into_iter()
            .flatten()
            .collect(),
            model: model.map_or("no model".into(), |model| model.name()),
            mode: app.gate.mode(),
            cost: chat.state().usage.cost.map(|cost| dollars(cost) + if chat.state().has_unpriced { "+" } else { "" }),
            plan: activity::progress(&chat.state().plan),
            waiting: app.inbox.waiting.lock().len(),
        }
    }

    fn extras(&self, of: &str) -> Vec<String> {
        let plan = self.plan.map(|(done, all)| format!("plan {done}{of}{all}"));
        let waiting = (self.waiting > 0).then(|| format!("{} queued", self.waiting));
        [waiting, plan, self.cost.clone()].into_iter().flatten().chain(self.account.clone()).collect()
    }

    fn name(&self) -> String {
        safe::inert(&self.effort.iter().fold(self.model.clone(), |name, effort| format!("{name} ({effort})"))).into()
    }

    pub fn words(&self) -> String {
        let always = [self.name(), format!("{} mode", self.mode.name()), format!("context {}%", self.context_percent)];
        format!("status: {}\n", [&always[..], &self.extras(" of ")].concat().join(", "))
    }

    /// The model, the mode and the context always show. Their long forms go first, and then the extras.
    pub fn line(&self, look: &Look) -> String {
        let (theme, model, mut extras) = (&look.theme, self.name(), self.extras("/"));
        let room = look.width.saturating_sub(3);
        let mut parts = [model.clone(), self.mode.name().into(), format!("{}% context", self.context_percent)];
        let excess = |parts: &[String], extras: &[String]| {
            parts.iter().chain(extras).map(|part| part.width() + 3).sum::<usize>().saturating_sub(room + 3)
        };
        if excess(&parts, &extras) > 0 {
            parts[0] = model.rsplit('/').next().unwrap_or_default().into();
            parts[2] = format!("{}%", self.context_percent);
        }
        while excess(&parts, &extras) > 0 && extras.pop().is_some() {}
        parts[0] = safe::fit(&parts[0], parts[0].width().saturating_sub(excess(&parts, &extras)), "…");
        let mode = match self.mode {
            Mode::Default => theme.dim,
            Mode::Yolo => theme.bad,
            Mode::Normal | Mode::Plan => theme.accent,
        };
        let context = match self.context_percent {
            0..70 => theme.dim,
            70..90 => theme.warning,
            _ => theme.bad,
        };
        let styles = [theme.dim, mode, context].into_iter().chain(std::iter::repeat(theme.dim));
        let paint = |(part, style): (String, Style)| style.paint(part).to_string();
        let parts: Vec<_> = parts.into_iter().chain(extras).zip(styles).map(paint).collect();
        format!("  {}", parts.join(&theme.dim.paint(" · ").to_string()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::render::Theme;

    fn line(context_percent: u64, width: usize, theme: Theme) -> String {
        let model = "openrouter/qwen/qwen3-coder".into();
        let status = Status {
            model,
            mode: Mode::Default,
            context_percent,
            effort: None,
            cost: Some("$0.25".into()),
            account: Vec::new(),
            plan: Some((1, 3)),
            waiting: 0,
        };
        status.line(&Look { plain: false, theme, width })
    }

    #[test]
    fn the_line_shortens_to_fit() {
        assert_eq!(
            line(12, 80, Theme::default()),
            "  openrouter/qwen/qwen3-coder · default · 12% context · plan 1/3 · $0.25"
        );
        assert_eq!(line(12, 44, Theme::default()), "  qwen3-coder · default · 12% · plan 1/3");
        assert_eq!(line(12, 26, Theme::default()), "  qwen3-… · default · 12%");
    }

    #[test]
    fn a_filling_context_turns_yellow_and_then_red() {
        let theme = Theme::named("ember");
        for (percent, style) in [(69, theme.dim), (70, theme.warning), (89, theme.warning), (90, theme.bad)] {
            assert!(line(percent, 80, theme).contains(&style.paint(format!("{percent}% context")).to_string()));
        }
    }
}
