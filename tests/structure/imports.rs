//! Which files of a crate import which.
//!
//! A path imports the file of the last module that it names. So a name that a parent re-exports
//! counts as an import of the parent. `mod` lines import nothing, and test modules are left out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use proc_macro2::{TokenStream, TokenTree};
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, Item, ItemMod, Lit, Meta, UseTree};

/// The segments of a path.
type Segments = Vec<String>;

/// For each file, the other files that it imports.
pub type Imports = BTreeMap<PathBuf, BTreeSet<PathBuf>>;

/// The paths in one module's own code.
#[derive(Default)]
struct Module {
    file: PathBuf,
    paths: Vec<Segments>,
    /// The path behind each name that a `use` brings in.
    aliases: HashMap<String, Segments>,
}

/// Each module by its path from the crate's root.
#[derive(Default)]
struct Crate(HashMap<Segments, Module>);

pub fn of_crate(root: &Path) -> Result<Imports> {
    let mut modules = Crate::default();
    modules.add_file(Vec::new(), root, &root.with_file_name(""))?;
    let mut imports = Imports::new();
    for (name, module) in &modules.0 {
        let files = module
            .paths
            .iter()
            .filter_map(|path| modules.file_of(name, path))
            .filter(|file| *file != module.file);
        let of_file = imports.entry(module.file.clone()).or_default();
        of_file.extend(files.map(Path::to_owned));
    }
    Ok(imports)
}

impl Crate {
    /// `folder` is where the files of the module's children lie.
    fn add_file(&mut self, name: Segments, file: &Path, folder: &Path) -> Result<()> {
        let context = || file.display().to_string();
        let text = fs::read_to_string(file).with_context(context)?;
        let syntax = syn::parse_file(&text).with_context(context)?;
        self.add(name, file, folder, &syntax.items)
    }

    fn add(&mut self, name: Segments, file: &Path, folder: &Path, items: &[Item]) -> Result<()> {
        let mut module = Module {
            file: file.to_owned(),
            ..Module::default()
        };
        for item in items {
            match item {
                Item::Mod(child) if child.attrs.iter().any(is_cfg_test) => {}
                Item::Mod(child) => self.add_child(&name, file, folder, child)?,
                _ => module.visit_item(item),
            }
        }
        self.0.insert(name, module);
        Ok(())
    }

    fn add_child(
        &mut self,
        parent: &[String],
        file: &Path,
        folder: &Path,
        child: &ItemMod,
    ) -> Result<()> {
        let name = [parent, &[child.ident.to_string()]].concat();
        let folder = folder.join(child.ident.to_string());
        if let Some((_, items)) = &child.content {
            return self.add(name, file, &folder, items);
        }
        let own_file = match child.attrs.iter().find_map(path_attribute) {
            Some(path) => file.with_file_name(path),
            None if folder.join("mod.rs").exists() => folder.join("mod.rs"),
            None => folder.with_extension("rs"),
        };
        self.add_file(name, &own_file, &folder)
    }

    /// The file that `path` leads to from the module `from`, unless it leads out of the crate.
    fn file_of(&self, from: &Segments, path: &[String]) -> Option<&Path> {
        let (first, rest) = path.split_first()?;
        let path = match self.0[from].aliases.get(first) {
            Some(alias) => [alias, rest].concat(),
            None => path.to_vec(),
        };
        let mut module = from.clone();
        for (index, segment) in path.into_iter().enumerate() {
            match segment.as_str() {
                "crate" => module.clear(),
                "super" => _ = module.pop(),
                "self" => {}
                _ => {
                    module.push(segment);
                    if !self.0.contains_key(&module) {
                        module.pop();
                        if index == 0 {
                            return None;
                        }
                        break;
                    }
                }
            }
        }
        Some(&self.0[&module].file)
    }
}

fn is_cfg_test(attribute: &Attribute) -> bool {
    matches!(&attribute.meta, Meta::List(list)
        if list.path.is_ident("cfg") && list.tokens.to_string() == "test")
}

fn path_attribute(attribute: &Attribute) -> Option<String> {
    let pair = attribute.meta.require_name_value().ok()?;
    match &pair.value {
        Expr::Lit(ExprLit {
            lit: Lit::Str(text),
            ..
        }) if pair.path.is_ident("path") => Some(text.value()),
        _ => None,
    }
}

impl Module {
    fn add_use(&mut self, prefix: &[String], tree: &UseTree) {
        let with = |segment: &syn::Ident| [prefix, &[segment.to_string()]].concat();
        let (path, alias) = match tree {
            UseTree::Path(path) => return self.add_use(&with(&path.ident), &path.tree),
            UseTree::Group(group) => {
                return group
                    .items
                    .iter()
                    .for_each(|tree| self.add_use(prefix, tree));
            }
            UseTree::Glob(_) => return self.paths.push(prefix.to_vec()),
            UseTree::Name(name) if name.ident == "self" => {
                (prefix.to_vec(), prefix.last().cloned())
            }
            UseTree::Name(name) => (with(&name.ident), Some(name.ident.to_string())),
            UseTree::Rename(renamed) => (with(&renamed.ident), Some(renamed.rename.to_string())),
        };
        // In `use parse::parse`, the new name is a function's, and does not hide the module.
        let alias = alias.filter(|alias| *alias != path[0]);
        self.aliases
            .extend(alias.map(|alias| (alias, path.clone())));
        self.paths.push(path);
    }

    /// Outside a `use`, the last segment of a path is never a module.
    fn add_path(&mut self, mut segments: Segments) {
        segments.pop();
        self.paths.push(segments);
    }

    /// A macro's arguments need not be Rust, so this takes any names that `::` joins.
    fn add_tokens(&mut self, tokens: TokenStream) {
        let mut path = Segments::new();
        let mut colons = 0;
        for token in tokens {
            if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') {
                colons += 1;
                continue;
            }
            match (std::mem::take(&mut colons), &token) {
                (2, TokenTree::Ident(_)) => {}
                // `module::{..}` and `module::*` end in the module itself.
                (2, TokenTree::Group(_)) => self.paths.push(std::mem::take(&mut path)),
                (2, TokenTree::Punct(mark)) if mark.as_char() == '*' => {
                    self.paths.push(std::mem::take(&mut path));
                }
                _ => self.add_path(std::mem::take(&mut path)),
            }
            match token {
                TokenTree::Ident(name) => path.push(name.to_string()),
                TokenTree::Group(group) => self.add_tokens(group.stream()),
                TokenTree::Punct(_) | TokenTree::Literal(_) => {}
            }
        }
        self.add_path(path);
    }
}

impl Visit<'_> for Module {
    fn visit_item_use(&mut self, item: &syn::ItemUse) {
        if item.leading_colon.is_none() && !item.attrs.iter().any(is_cfg_test) {
            self.add_use(&[], &item.tree);
        }
    }

    fn visit_path(&mut self, path: &syn::Path) {
        if path.leading_colon.is_none() {
            let segments = path.segments.iter();
            self.add_path(segments.map(|segment| segment.ident.to_string()).collect());
        }
        visit::visit_path(self, path);
    }

    fn visit_macro(&mut self, call: &syn::Macro) {
        self.visit_path(&call.path);
        self.add_tokens(call.tokens.clone());
    }

    /// `pub(in crate::parent)` imports nothing.
    fn visit_visibility(&mut self, _: &syn::Visibility) {}
}
