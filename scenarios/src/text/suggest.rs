//! Guesses what a misspelt word was meant to be.

/// "did you mean `x`?", if one of the candidates is close to `word`.
pub fn did_you_mean<'a>(
    word: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<String> {
    // Comparing takes time in proportion to both lengths, and nothing known is this long.
    let word = Some(word.to_lowercase()).filter(|word| word.len() <= 200)?;
    let scored = candidates.into_iter().map(|candidate| {
        let ends_alike = candidate.rsplit('/').next() == word.rsplit('/').next();
        (
            if ends_alike {
                1.0
            } else {
                strsim::normalized_damerau_levenshtein(&word, candidate)
            },
            candidate,
        )
    });
    let (_, best) = scored
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))?;
    Some(format!("did you mean `{best}`?"))
}
