/* Characters drawn from other glyphs: look-alikes, and letters with an accent. */
#include "glyphs.h"

// clang-format off
const qp_glyph_pairs qp_glyph_look_alikes[] = {
    {u"Đʼʻ“”—‐\u00ad‚", /* Latin */
     u"Ð’‘\"\"–--,"},
    {u"ΑΒΕΖΗΙΚΜΝΟΡΤΥΧεκμο", /* Greek */
     u"ABEZHIKMNOPTYXɛĸµo"},
    {u"АВГЕКМНОПРСТФХІЈЅӘӨ", /* Cyrillic capitals */
     u"ABΓEKMHOΠPCTΦXIJSƏΘ"},
    {u"аекорсухіјѕћә", /* Cyrillic */
     u"aeĸopcyxijsħə"},
    {0},
};

const qp_glyph_accent qp_glyph_accents[] = {
    {0x0300, QP_ACCENT_ABOVE, /* grave */
     {".#...",
      "..#.."},
     {u"ÀÈÌÒÙàèìòùǛǜǸǹЀЍѐѝḔḕṐṑẀẁẦầẰằỀềỒồỜờỪừỲỳ",
      u"AEIOUaeiouÜüNnЕИеиĒēŌōWwÂâĂăÊêÔôƠơƯưYy"}},
    {0x0301, QP_ACCENT_ABOVE, /* acute */
     {"...#.",
      "..#.."},
     {u"ÁÉÍÓÚÝáéíóúýĆćĹĺŃńŔŕŚśŹźǗǘǴǵǺǻǼǽǾǿΆΈΉΊΌΎΏάέήίόύώЃЌѓќḈḉḖḗḮḯḰḱḾḿṌṍṒṓṔṕṸṹẂẃẤấẮắẾếỐốỚớỨứΐΰ",
      u"AEIOUYaeiouyCcLlNnRrSsZzÜüGgÅåÆæØøΑΕΗΙΟΥΩαεηιουωГКгкÇçĒēÏïKkMmÕõŌōPpŨũWwÂâĂăÊêÔôƠơƯưϊϋ"}},
    {0x0302, QP_ACCENT_ABOVE, /* circumflex */
     {"..#..",
      ".#.#."},
     {u"ÂÊÎÔÛâêîôûĈĉĜĝĤĥĴĵŜŝŴŵŶŷẐẑẬậỆệỘộ",
      u"AEIOUaeiouCcGgHhJjSsWwYyZzẠạẸẹỌọ"}},
    {0x0303, QP_ACCENT_ABOVE, /* tilde */
     {".##.#",
      "#.##."},
     {u"ÃÑÕãñõĨĩŨũṼṽẪẫẴẵẼẽỄễỖỗỠỡỮữỸỹ",
      u"ANOanoIiUuVvÂâĂăEeÊêÔôƠơƯưYy"}},
    {0x0304, QP_ACCENT_ABOVE, /* macron */
     {".....",
      "#####"},
     {u"ĀāĒēĪīŌōŪūǕǖǞǟǢǣǬǭȪȫȬȭȰȱȲȳḠḡḸḹṜṝǠǡ",
      u"AaEeIiOoUuÜüÄäÆæǪǫÖöÕõȮȯYyGgḶḷṚṛȦȧ"}},
    {0x0306, QP_ACCENT_ABOVE, /* breve */
     {"#...#",
      ".###."},
     {u"ĂăĔĕĞğĬĭŎŏŬŭЎЙйўḜḝẶặ",
      u"AaEeGgIiOoUuУИиуȨȩẠạ"}},
    {0x0307, QP_ACCENT_ABOVE, /* dot */
     {".....",
      "..#.."},
     {u"ĊċĖėĠġİŻżȦȧȮȯḂḃḊḋḞḟḢḣṀṁṄṅṖṗṘṙṠṡṤṥṦṧṨṩṪṫẆẇẊẋẎẏẛ",
      u"CcEeGgIZzAaOoBbDdFfHhMmNnPpRrSsŚśŠšṢṣTtWwXxYyſ"}},
    {0x0308, QP_ACCENT_ABOVE, /* diaeresis */
     {".....",
      ".#.#."},
     {u"ÄËÏÖÜäëïöüÿŸΪΫϊϋЁЇёїḦḧṎṏṺṻẄẅẌẍẗ",
      u"AEIOUaeiouyYΙΥιυЕІеіHhÕõŪūWwXxt"}},
    {0x0309, QP_ACCENT_ABOVE, /* hook */
     {"..##.",
      "...#."},
     {u"ẢảẨẩẲẳẺẻỂểỈỉỎỏỔổỞởỦủỬửỶỷ",
      u"AaÂâĂăEeÊêIiOoÔôƠơUuƯưYy"}},
    {0x030A, QP_ACCENT_ABOVE, /* ring */
     {".###.",
      ".#.#."},
     {u"ÅåŮůẘẙ",
      u"AaUuwy"}},
    {0x030B, QP_ACCENT_ABOVE, /* double acute */
     {"..#.#",
      ".#.#."},
     {u"ŐőŰű",
      u"OoUu"}},
    {0x030C, QP_ACCENT_ABOVE, /* caron */
     {".#.#.",
      "..#.."},
     {u"ČčĎĚěŇňŘřŠšŤŽžǍǎǏǐǑǒǓǔǙǚǦǧǨǩǮǯǰȞȟ",
      u"CcDEeNnRrSsTZzAaIiOoUuÜüGgKkƷʒjHh"}},
    {0x031B, QP_ACCENT_TOUCHING, /* horn */
     {"....#",
      "....#"},
     {u"ƠơƯư",
      u"OoUu"}},
    {0x0323, QP_ACCENT_BELOW, /* dot */
     {".....",
      "..#.."},
     {u"ḄḅḌḍḤḥḲḳḶḷṂṃṆṇṚṛṢṣṬṭṾṿẈẉẒẓẠạẸẹỊịỌọỢợỤụỰựỴỵ",
      u"BbDdHhKkLlMmNnRrSsTtVvWwZzAaEeIiOoƠơUuƯưYy"}},
    {0x0326, QP_ACCENT_BELOW, /* comma */
     {"..#..",
      ".#..."},
     {u"ȘșȚț",
      u"SsTt"}},
    {0x0327, QP_ACCENT_BELOW, /* cedilla */
     {"..#..",
      ".##.."},
     {u"ÇçĢģĶķĻļŅņŖŗŞşŢţȨȩḐḑḨḩ",
      u"CcGgKkLlNnRrSsTtEeDdHh"}},
    {0x0328, QP_ACCENT_BELOW, /* ogonek */
     {"...#.",
      "...##"},
     {u"ĄąĘęĮįŲųǪǫ",
      u"AaEeIiUuOo"}},
    {0x0331, QP_ACCENT_BELOW, /* macron */
     {".....",
      "#####"},
     {u"ḆḇḎḏḴḵḺḻṈṉṞṟṮṯẔẕẖ",
      u"BbDdKkLlNnRrTtZzh"}},
    {0},
};
// clang-format on
