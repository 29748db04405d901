//! What stands before the text in the line editor.

use crate::render::safe;
use nu_ansi_term::{Color, Style};
use reedline::{Prompt, PromptEditMode, PromptHistorySearch, PromptHistorySearchStatus, PromptViMode};
use std::borrow::Cow;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

pub struct Indicator<'a> {
    /// A question, in place of the usual mark.
    pub label: Option<String>,
    pub style: Style,
    /// Kept up to date here, since the editor tells nobody else.
    pub is_searching: &'a AtomicBool,
}

impl Prompt for Indicator<'_> {
    fn render_prompt_left(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_right(&self) -> Cow<'_, str> {
        "".into()
    }

    fn render_prompt_indicator(&self, mode: PromptEditMode) -> Cow<'_, str> {
        self.is_searching.store(false, SeqCst);
        let is_command_mode = matches!(mode, PromptEditMode::Vi(PromptViMode::Normal | PromptViMode::Visual));
        self.label.as_deref().unwrap_or(if is_command_mode { ": " } else { "› " }).into()
    }

    fn render_prompt_multiline_indicator(&self) -> Cow<'_, str> {
        "  ".into()
    }

    fn render_prompt_history_search_indicator(&self, search: PromptHistorySearch) -> Cow<'_, str> {
        self.is_searching.store(true, SeqCst);
        let failing = if matches!(search.status, PromptHistorySearchStatus::Failing) { ", no match" } else { "" };
        format!("(history: {}{failing}) ", safe::inert(&search.term)).into()
    }

    fn get_prompt_color(&self) -> Color {
        Color::Default
    }

    fn get_prompt_right_color(&self) -> Color {
        Color::Default
    }

    fn get_prompt_multiline_color(&self) -> Color {
        Color::Default
    }

    fn get_indicator_color(&self) -> Color {
        self.style.foreground.unwrap_or(Color::Default)
    }
}
