"""Character classes for the writing systems that need different handling, as bodies of `[...]`."""

# Scripts without spaces between words, and Hangul, whose particles join the word before them.
DENSE = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecf\u1000-\u103f\u1100-\u11ff\u1780-\u17d3\u3005-\u3007\u3041-\u309f"
    "\u30a1-\u30fa\u30fc-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\uf900-\ufaff\U00020000-\U000323af"
)
# Latin, Greek and Cyrillic letters.
CASED = "A-Za-zÀ-ÖØ-öø-ɏΆ-ϿЀ-ӿḀ-ỿ"
# Letters and marks of the spaced scripts that the language files use.
SPACED = CASED + "\u0300-\u036f\u05d0-\u05ea\u0620-\u065f\u066e-\u06d3\u0900-\u0963"
