// The catalogue of file formats. Each line names a function, in that format's
// folder, that returns its Format. Messages and the schema list sources in this
// order, and signatures are tried in it.

MF_FORMAT(NpyFormat)
MF_FORMAT(NpzFormat)
MF_FORMAT(IdxFormat)
MF_FORMAT(Hdf5Format)
MF_FORMAT(ZarrFormat)
MF_FORMAT(ParquetFormat)
MF_FORMAT(ArrowFormat)
MF_FORMAT(CsvFormat)
MF_FORMAT(JsonLinesFormat)
MF_FORMAT(TFRecordFormat)
MF_FORMAT(TextFormat)
MF_FORMAT(FixedLengthFormat)
MF_FORMAT(TarFormat)
MF_FORMAT(TokensFormat)
MF_FORMAT(MegatronFormat)
MF_FORMAT(RawFormat)
