//! One file of sums for each group. They appear together, once all are whole.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::engine::Groups;
use crate::report::{Format, Report, Section};

pub struct Split<'a> {
    folder: &'a Path,
    groups: &'a Groups,
    /// One for each group.
    pub paths: Vec<PathBuf>,
}

impl<'a> Split<'a> {
    pub fn new(folder: &'a Path, groups: &'a Groups, format: Format) -> Result<Self, String> {
        if groups.names().is_empty() {
            return Err("--split needs groups; add --group NAME=136,137, or [groups] to the config".into());
        }
        let extension = match format {
            Format::Table => "txt",
            Format::Tsv => "tsv",
            Format::Csv => "csv",
            Format::Json => "jsonl",
        };
        let path = |name: &String| match name.is_empty() || name.contains(['/', '\\', '\0']) {
            true => Err(format!("the group name {name:?} cannot be a file's name; leave out slashes")),
            false => Ok(folder.join(format!("{name}.{extension}"))),
        };
        Ok(Self { folder, groups, paths: groups.names().iter().map(path).collect::<Result<_, _>>()? })
    }

    pub fn write(&self, sections: Vec<Section>, report: &Report) -> Result<()> {
        let mut parts: Vec<Vec<Section>> = self.paths.iter().map(|_| Vec::new()).collect();
        for Section { span, rows } in sections {
            for row in rows {
                let part = &mut parts[self.groups.of(&row.0).expect("there are groups")];
                match part.last_mut() {
                    Some(section) if section.span == span => section.rows.push(row),
                    _ => part.push(Section { span, rows: vec![row] }),
                }
            }
        }
        let failed = |path: &Path| format!("cannot write {}", path.display());
        fs::create_dir_all(self.folder).with_context(|| failed(self.folder))?;
        let mut drafts = Vec::new();
        for (part, path) in parts.into_iter().zip(&self.paths) {
            anyhow::ensure!(!path.is_dir(), "{}: it is a folder", failed(path));
            let draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(self.folder);
            let mut draft = draft.with_context(|| failed(path))?;
            report.write(part, draft.as_file_mut()).with_context(|| failed(path))?;
            drafts.push(draft.into_temp_path());
        }
        for (draft, path) in drafts.into_iter().zip(&self.paths) {
            draft.persist(path).with_context(|| failed(path))?;
        }
        Ok(())
    }
}
