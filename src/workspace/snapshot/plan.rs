//! Deciding what a restore does: each path goes back for as long as nobody else has had a hand in it.

use super::shelf::{History, Store};
use super::state::{Change, Gap, State, is_reached_directly};
use crate::error::Result;
use std::collections::BTreeMap;
use std::fs;
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// Why a path does not go all the way back.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Kept {
    SavedSince,
    /// It goes back to what someone saved between two changes.
    SavedBetween,
    HoldsOthers,
    FolderReplaced,
    Uncovered(Gap),
}

#[derive(Debug, Default)]
pub struct Plan {
    /// From what is there now to what is wanted, folders before their contents.
    pub steps: Vec<Change>,
    pub kept: BTreeMap<PathBuf, Kept>,
    /// Deleted, yet there as wanted. Where names ignore case, that may be a name which a step removes.
    pub(super) twins: Vec<Change>,
}

type Steps = BTreeMap<PathBuf, (State, State)>;

impl Store {
    /// Touches nothing. It fails if any content that the plan needs is damaged.
    pub fn plan(&self, history: &History) -> Result<Plan> {
        let mut by_path = BTreeMap::<&Path, Vec<&Change>>::new();
        history.changes.iter().for_each(|change| by_path.entry(&change.path).or_default().push(change));
        let (mut plan, mut steps) = (Plan::default(), Steps::new());
        for (path, changes) in by_path {
            let now = State::at(path);
            let (wanted, kept) = go_back(now, &changes);
            plan.kept.extend(kept.map(|kept| (path.to_owned(), kept)));
            if wanted != now {
                steps.insert(path.into(), (now, wanted));
            } else if kept.is_none() && now != State::Absent && changes.last().is_some_and(|last| last.letter() == 'D')
            {
                plan.twins.push(Change { path: path.into(), before: State::Absent, after: now });
            }
        }
        spare_occupied_folders(&mut steps, &mut plan.kept);
        provide_folders(&mut steps, &mut plan.kept);
        plan.steps = steps.into_iter().map(|(path, (before, after))| Change { path, before, after }).collect();
        self.verify(&plan)?;
        Ok(plan)
    }

    /// Both sides, since what a restore replaces must be there to reverse it.
    pub(super) fn verify(&self, plan: &Plan) -> Result<()> {
        let check = |step: &Change| self.content(&step.path, step.before).and(self.content(&step.path, step.after));
        plan.steps.iter().try_for_each(|step| check(step).map(drop))
    }
}

fn go_back(now: State, changes: &[&Change]) -> (State, Option<Kept>) {
    let mut state = now;
    for (place, change) in changes.iter().enumerate().rev() {
        if changes[0].before == state && change.after != state {
            break;
        } else if let Some(gap) = change.gap() {
            return (state, Some(Kept::Uncovered(gap)));
        } else if change.after == state {
            state = change.before;
        } else if change.before != state {
            let is_last = place + 1 == changes.len();
            return (state, Some(if is_last || state == now { Kept::SavedSince } else { Kept::SavedBetween }));
        }
    }
    (state, None)
}

fn spare_occupied_folders(steps: &mut Steps, kept: &mut BTreeMap<PathBuf, Kept>) {
    let doomed = steps.iter().filter(|(_, (now, wanted))| now.is_folder() && !wanted.is_folder());
    for folder in doomed.map(|(path, _)| path.clone()).rev().collect::<Vec<_>>() {
        let goes = |path: &Path| steps.get(path).is_some_and(|(_, wanted)| *wanted == State::Absent);
        let empties = fs::read_dir(&folder).is_ok_and(|mut all| all.all(|entry| entry.is_ok_and(|e| goes(&e.path()))));
        let below = steps.range::<Path, _>((Bound::Excluded(folder.as_path()), Bound::Unbounded));
        if !empties || !below.take_while(|(path, _)| path.starts_with(&folder)).all(|(path, _)| goes(path)) {
            steps.remove(&folder);
            kept.insert(folder, Kept::HoldsOthers);
        }
    }
}

/// Adds the folders that restored paths lack, and gives up on a path whose folder is something else now.
fn provide_folders(steps: &mut Steps, kept: &mut BTreeMap<PathBuf, Kept>) {
    let arriving = steps.iter().filter(|(_, (_, wanted))| *wanted != State::Absent);
    for path in arriving.map(|(path, _)| path.clone()).collect::<Vec<_>>() {
        let mut missing = Vec::new();
        let found = path.ancestors().skip(1).find_map(|folder| match steps.get(folder) {
            Some((_, wanted)) if *wanted != State::Absent => Some(wanted.is_folder()),
            None if is_reached_directly(folder) && folder.symlink_metadata().is_ok() => {
                Some(folder.is_dir() && !folder.is_symlink())
            }
            step => {
                missing.push((folder.to_owned(), step.map_or(State::Absent, |(now, _)| *now)));
                None
            }
        });
        if found == Some(true) {
            steps.extend(missing.into_iter().map(|(folder, now)| (folder, (now, State::Folder { mode: 0o755 }))));
        } else {
            steps.remove(&path);
            kept.insert(path, Kept::FolderReplaced);
        }
    }
}
