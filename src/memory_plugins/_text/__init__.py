"""Reading text: sentences, words, tokens, dates and wording cues, for recall and learning."""
