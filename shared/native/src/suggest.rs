//! Finds the name that was probably meant.

/// The closest name that is within a slip or two of the keyboard.
pub fn nearest<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let written = written.to_lowercase();
    let allowed = written.len().div_ceil(4).min(3);
    let plausible =
        names.into_iter().filter(|name| name.len().abs_diff(written.len()) <= allowed && name.len() < 300);
    let distances = plausible.map(|name| (strsim::osa_distance(&written, &name.to_lowercase()), name));
    distances
        .filter(|(distance, _)| *distance <= allowed)
        .min_by_key(|(distance, _)| *distance)
        .map(|(_, name)| name)
}

/// The end of a sentence about an unknown name. It is empty if none is near.
pub fn hint<'a>(written: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    let longer = || names.iter().copied().find(|name| name.rsplit(['_', '.']).next() == Some(written));
    let found = nearest(written, names.iter().copied()).or_else(longer);
    found.map_or(String::new(), |name| format!("; did you mean '{name}'?"))
}
