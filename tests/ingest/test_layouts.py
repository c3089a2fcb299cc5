"""Made-up files in the layouts of statistics offices, banks, shops and weather offices."""

import random

import pytest

MONTHS = ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"]
FILES = {
    "years, quarters and months in one column": (
        """
        "Title","Prices: all items"
        "CDID","D7G7"
        "Release date","17-01-2024"
        "Next release","14 February 2024"
        "Important notes",
        "2022","9.1"
        "2023","7.3"
        "2023 Q3","6.7"
        "2023 Q4","4.2"
        "2023 OCT","4.6"
        "2023 NOV","3.9"
        "2023 DEC","4.0"
        """,
        ("MS", {"Prices: all items": ("2023-10-01", [4.6, 3.9, 4.0])}),
    ),
    "many rows that describe each series": (
        """
        ,Turnover ; Food,Turnover ; Cafes
        Unit,$ Millions,$ Millions
        Series Type,Original,Original
        Series Start,Apr-1982,Apr-1982
        Series End,Jun-1982,Jun-1982
        No. Obs,3,3
        Series ID,A33A,A33B
        Apr-1982,303.1,41.7
        May-1982,297.8,43.1
        Jun-1982,298.0,40.3
        """,
        (
            "MS",
            {
                "Turnover ; Food": ("1982-04-01", [303.1, 297.8, 298.0]),
                "Turnover ; Cafes": ("1982-04-01", [41.7, 43.1, 40.3]),
            },
        ),
    ),
    "a column of flags beside the values": (
        """
        ;RATE.USD;RATE.USD_FLAGS
        ;Euro-Referenzkurs, täglich;
        Einheit;USD;
        Stand vom;10.01.2024 16:00:00 Uhr;
        2024-01-05;1,0921;
        2024-01-06;.;Kein Wert vorhanden
        2024-01-07;.;Kein Wert vorhanden
        2024-01-08;1,0946;
        ;Bemerkung: Kurse um 14:15 Uhr;
        """,
        ("D", {"RATE.USD": ("2024-01-05", [1.0921, None, None, 1.0946])}),
    ),
    "dimensions, attributes and one value": (
        """
        DATAFLOW,LAST UPDATE,freq,unit,sex,geo,TIME_PERIOD,OBS_VALUE,OBS_FLAG,UNIT_MULT
        X:UNE(1.0),09/01/24 11:00:00,M,PC,F,AT,2023-10,5.1,,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,F,AT,2023-11,4.9,p,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,F,AT,2023-12,4.8,p,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,M,AT,2023-10,5.3,,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,M,AT,2023-11,5.2,,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,M,AT,2023-12,5.0,,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,F,BE,2023-11,5.5,,0
        X:UNE(1.0),09/01/24 11:00:00,M,PC,F,BE,2023-12,5.6,,0
        """,
        (
            "MS",
            {
                "F/AT": ("2023-10-01", [5.1, 4.9, 4.8]),
                "M/AT": ("2023-10-01", [5.3, 5.2, 5.0]),
                "F/BE": ("2023-11-01", [5.5, 5.6]),
            },
        ),
    ),
    "a year and a coded period, with the year's mean": (
        """
        Series ID,Year,Period,Value
        LNS1,2022,M11,3.6
        LNS1,2022,M12,3.5
        LNS1,2022,M13,3.6
        LNS1,2023,M01,3.4(P)
        """,
        ("MS", {"LNS1": ("2022-11-01", [3.6, 3.5, 3.4])}),
    ),
    "a row for each year and a column for each month": (
        """
        Land and ocean: global means
        Year,Jan,Feb,Mar,Apr,May,Jun,Jul,Aug,Sep,Oct,Nov,Dec,J-D
        2022,.91,.89,1,2,3,4,5,6,7,8,9,10,.89
        2023,-.87,***,***,***,***,***,***,***,***,***,***,***,***
        """,
        ("MS", {"value": ("2022-01-01", [0.91, 0.89, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, -0.87])}),
    ),
    "a row for each month and a column for each year": (
        "Month,2022,2023\n" + "".join(f"{m},{i},{i + 12}\n" for i, m in enumerate(MONTHS)) + "Total,66,210\n",
        ("MS", {"value": ("2022-01-01", list(range(24)))}),
    ),
    "years merged over their quarters": (
        """
        Table 4: Output by industry,,,,,,
        ,2022,,,,2023,
        Industry,Q1,Q2,Q3,Q4,Q1,Q2
        Mining,1,2,3,4,5,6
        Farming,7,8,9,10,..,12
        Total,8,10,12,14,5,18
        Source: national accounts,,,,,,
        """,
        (
            "QS-JAN",
            {"Mining": ("2022-01-01", [1, 2, 3, 4, 5, 6]), "Farming": ("2022-01-01", [7, 8, 9, 10, None, 12])},
        ),
    ),
    "unnamed columns of year and month, the year written once": (
        """
        Verbraucherpreisindex: Deutschland, Monate;;
        ;;Verbraucherpreisindex
        ;;2020=100
        2022;November;113,7
        ;Dezember;113,2
        2023;Januar;114,3
        ;Februar;115,2
        ;März;116,1
        ;April;...
        __________
        © Statistikamt, 2023
        """,
        ("MS", {"Verbraucherpreisindex": ("2022-11-01", [113.7, 113.2, 114.3, 115.2, 116.1])}),
    ),
    "years with their codes, and notes below": (
        """
        Series Name,Country Name,Country Code,2020 [YR2020],2021 [YR2021],2022 [YR2022]
        Population,Northland,NOR,5,6,..
        Population,Eastland,EAS,7,8,9
        Output,Northland,NOR,1.5,2.5,3.5
        Output,Eastland,EAS,..,..,..
        ,,,,,
        Data from database: Indicators,,,,,
        """,
        (
            "YS-JAN",
            {
                "Population/Northland": ("2020-01-01", [5, 6]),
                "Population/Eastland": ("2020-01-01", [7, 8, 9]),
                "Output/Northland": ("2020-01-01", [1.5, 2.5, 3.5]),
            },
        ),
    ),
    "columns lined up with spaces": (
        """
        Hilltop station
        Location: 4509E 2072N, 63 metres
        Estimated data is marked with a * after the value.
           yyyy  mm   tmax    rain
                      degC      mm
           2023  11   10.9    81.2
           2023  12    9.9*    ---
           2024   1    7.7    60.1
        """,
        ("MS", {"tmax": ("2023-11-01", [10.9, 9.9, 7.7]), "rain": ("2023-11-01", [81.2, None, 60.1])}),
    ),
    "padded fields, compact hours and an end mark": (
        """
        STATIONS_ID;MESS_DATUM;TT_TU;eor
                 44;2024010122;   5.1;eor
                 44;2024010123;   4.9;eor
                 44;2024010200;  -0.3;eor
        """,
        ("h", {"44": ("2024-01-01T22:00:00", [5.1, 4.9, -0.3])}),
    ),
    "comments, then a commented header": (
        """
        # Source: weather institute
        # STN  LON(east)  LAT(north)
        # 260  5.180  52.100
        # STATION,YYYYMMDD,   TG
          260,20240101,   74
          260,20240102,  101
          260,20240103,   -3
        """,
        ("D", {"260": ("2024-01-01", [74, 101, -3])}),
    ),
    "a date and a clock in two columns": (
        """
        Datum;Uhrzeit;Last [MW]
        31.12.2023;23:30;41.250,5
        31.12.2023;23:45;41.100
        01.01.2024;00:00;40.900,25
        """,
        ("15min", {"Last [MW]": ("2023-12-31T23:30:00", [41250.5, 41100, 40900.25])}),
    ),
    "the start and the end of each period": (
        """
        Start,End,Load
        2024-01-01 00:00,2024-01-01 01:00,5
        2024-01-01 01:00,2024-01-01 02:00,6
        2024-01-01 02:00,2024-01-01 03:00,7
        """,
        ("h", {"Load": ("2024-01-01T00:00:00", [5, 6, 7])}),
    ),
    "tickers under a row of measures": (
        """
        Price,Close,Close
        Ticker,AAA,BBB
        Date,,
        2024-01-03,1.5,10
        2024-01-04,1.6,11
        2024-01-05,1.7,12
        2024-01-08,1.8,13
        """,
        (
            "B",
            {"AAA": ("2024-01-03", [1.5, 1.6, 1.7, 1.8]), "BBB": ("2024-01-03", [10, 11, 12, 13])},
        ),
    ),
    "numbers as ids, and a row number": (
        ",date,store,item,sales\n"
        + "".join(f"{n},2024-01-0{1 + n % 3},{1 + n // 6},{1 + n // 3 % 2},{n * 2}\n" for n in range(12)),
        (
            "D",
            {
                "1/1": ("2024-01-01", [0, 2, 4]),
                "1/2": ("2024-01-01", [6, 8, 10]),
                "2/1": ("2024-01-01", [12, 14, 16]),
                "2/2": ("2024-01-01", [18, 20, 22]),
            },
        ),
    ),
    "series named by numbers": (
        "day,101,102\n2024-01-01,1,2\n2024-01-02,3,4\n2024-01-03,5,6\n",
        ("D", {"101": ("2024-01-01", [1, 3, 5]), "102": ("2024-01-01", [2, 4, 6])}),
    ),
    "values that look like years": (
        "year,output\n2019,2020\n2020,2021\n2021,2022\n2022,2023\n",
        ("YS-JAN", {"output": ("2019-01-01", [2020, 2021, 2022, 2023])}),
    ),
    "no header": ("2024-01-01,5\n2024-01-02,6\n2024-01-03,7", ("D", {"column 2": ("2024-01-01", [5, 6, 7])})),
    "two files joined": (
        "date,sales\n2024-01-01,5\n2024-01-02,6\ndate,sales\n2024-01-03,7\n2024-01-04,8\n2024-01-05,9\n",
        ("D", {"sales": ("2024-01-01", [5, 6, 7, 8, 9])}),
    ),
    "a second table below": (
        """
        time,rain
        2024-01-01T00:00,1
        2024-01-01T01:00,2
        2024-01-01T02:00,3

        time,rain_sum
        2024-01-01,6
        """,
        ("h", {"rain": ("2024-01-01T00:00:00", [1, 2, 3])}),
    ),
    "a pivot table with subtotals": (
        """
        Region,Month,Sum of units
        North,Jan 2024,1
        ,Feb 2024,2
        ,Mar 2024,3
        North Total,,6
        South,Jan 2024,4
        ,Feb 2024,5
        ,Mar 2024,6
        South Total,,15
        Grand Total,,21
        """,
        ("MS", {"North": ("2024-01-01", [1, 2, 3]), "South": ("2024-01-01", [4, 5, 6])}),
    ),
    "a measure named in each row": (
        "station,date,element,value\n"
        + "".join(f"S1,2024010{d},{e},{d * k}\n" for d in (1, 2, 3) for e, k in (("TMAX", 10), ("PRCP", 1))),
        ("D", {"TMAX": ("2024-01-01", [10, 20, 30]), "PRCP": ("2024-01-01", [1, 2, 3])}),
    ),
    "an entity with its code": (
        "Entity,Code,Year,Emissions\nAland,ALA,2020,1\nAland,ALA,2021,2\nAland,ALA,2022,3\n"
        "World,,2020,7\nWorld,,2021,8\nWorld,,2022,9\n",
        ("YS-JAN", {"Aland": ("2020-01-01", [1, 2, 3]), "World": ("2020-01-01", [7, 8, 9])}),
    ),
    "a year, month, day and hour": (
        "No,year,month,day,hour,pm2.5\n1,2010,1,1,22,NA\n2,2010,1,1,23,129\n3,2010,1,2,0,148\n4,2010,1,2,1,159\n",
        ("h", {"pm2.5": ("2010-01-01T23:00:00", [129, 148, 159])}),
    ),
    "a year and its day": (
        "-BEGIN HEADER-\nPoint data\n-END HEADER-\nYEAR,DOY,T2M\n2023,365,1\n2024,1,2\n2024,2,3\n",
        ("D", {"T2M": ("2023-12-31", [1, 2, 3])}),
    ),
    "a clock with points": (
        "Date;Time;CO\n13/03/2004;18.00.00;2,6\n13/03/2004;19.00.00;2\n13/03/2004;20.00.00;2,2\n",
        ("h", {"CO": ("2004-03-13T18:00:00", [2.6, 2, 2.2])}),
    ),
    "a category line and weeks": (
        "Category: All categories\n\nWeek,tea: (Worldwide)\n2024-01-07,55\n2024-01-14,60\n2024-01-21,58\n",
        ("W-SUN", {"tea: (Worldwide)": ("2024-01-07", [55, 60, 58])}),
    ),
    "a weekday beside the date": (
        "Day,Date,Visitors\nMon,2024-01-01,5\nTue,2024-01-02,6\nWed,2024-01-03,7\n",
        ("D", {"Visitors": ("2024-01-01", [5, 6, 7])}),
    ),
    "a spreadsheet's day numbers as periods": (
        "Area,45292,45323,45352\nNorth,1,2,3\n,,,\nSouth,4,5,6\n,5,7,9\n",
        ("MS", {"North": ("2024-01-01", [1, 2, 3]), "South": ("2024-01-01", [4, 5, 6])}),
    ),
    "a year above its first month": (
        ";2022;;2023;\n;November;Dezember;Januar;Februar\nBayern;1,5;2;3;4\nHessen;5;6;7;8\n",
        ("MS", {"Bayern": ("2022-11-01", [1.5, 2, 3, 4]), "Hessen": ("2022-11-01", [5, 6, 7, 8])}),
    ),
    "flags between the periods, and a legend below": (
        "TIME,2020,,2021,,2022,,2023,\nMalta,1,,2,p,:,,4,\nItaly,5,e,6,,7,,8,\n\nFlags:\np,provisional\n",
        ("YS-JAN", {"Malta": ("2020-01-01", [1, 2, None, 4]), "Italy": ("2020-01-01", [5, 6, 7, 8])}),
    ),
    "provinces for only some countries": (
        "Country,Province,2020,2021\nCanada,Ontario,1,2\nCanada,Yukon,3,4\nChad,,5,6\nChile,,7,8\nCuba,,9,9\n",
        (
            "YS-JAN",
            {"Canada/Ontario": ("2020-01-01", [1, 2]), "Canada/Yukon": ("2020-01-01", [3, 4])}
            | {"Chad": ("2020-01-01", [5, 6]), "Chile": ("2020-01-01", [7, 8]), "Cuba": ("2020-01-01", [9, 9])},
        ),
    ),
    "a blank among aligned columns, and a remark": (
        "yyyy  mm  tmax  rain\n2024   1   8.5  60.5\n2024   2        70.5\n2024   3   9.5  80.5  Provisional\n",
        ("MS", {"tmax": ("2024-01-01", [8.5, None, 9.5]), "rain": ("2024-01-01", [60.5, 70.5, 80.5])}),
    ),
    "a sentinel for a missing value": (
        "date,temp\n2024-01-01,-2.5\n2024-01-02,-999\n2024-01-03,4\n",
        ("D", {"temp": ("2024-01-01", [-2.5, None, 4])}),
    ),
    "a loss that looks like a sentinel": (
        "date,profit\n2024-01-01,-700\n2024-01-02,-999\n2024-01-03,400\n",
        ("D", {"profit": ("2024-01-01", [-700, -999, 400])}),
    ),
    "an index below one, and sums without a label": (
        "Week,tea,mate\n2024-01-07,50,<1\n2024-01-14,60,<1\n2024-01-21,70,2\n,180,3\n",
        ("W-SUN", {"tea": ("2024-01-07", [50, 60, 70]), "mate": ("2024-01-07", [0.5, 0.5, 2])}),
    ),
    "a date with its parts and a holiday": (
        "date,year,weekday,sales,IsHoliday\n2024-01-01,2024,0,5,TRUE\n2024-01-02,2024,1,6,FALSE\n",
        ("D", {"sales": ("2024-01-01", [5, 6])}),
    ),
    "rows that describe each column": (
        ",Sydney,Perth\nFrequency,Month,Month\nCollection Month,1,1\nNo. Obs,2,2\nJan-2024,1,2\nFeb-2024,3,4\n",
        ("MS", {"Sydney": ("2024-01-01", [1, 3]), "Perth": ("2024-01-01", [2, 4])}),
    ),
    "notes and summaries with numbers": (
        "date,sales\nBase,2015\n2024-01-01,5\n2024-01-02,6\n2024-01-03,7\nMaximum,7\nSource: the till, 2024\n",
        ("D", {"sales": ("2024-01-01", [5, 6, 7])}),
    ),
    "terms named in months and years": (
        "Date,1 Mo,10 Yr\n2024-01-02,5.5,3.9\n2024-01-03,5.4,3.8\n",
        ("D", {"1 Mo": ("2024-01-02", [5.5, 5.4]), "10 Yr": ("2024-01-02", [3.9, 3.8])}),
    ),
    "periods after a prefix, under them a unit": (
        "group;Index 2023M11;Index 2023M12\n;2015=100;\nFood;1;2\nSubtotal;1;2\nRent;3;4\n",
        ("MS", {"Food": ("2023-11-01", [1, 2]), "Rent": ("2023-11-01", [3, 4])}),
    ),
    "a row for each day and a column for each time of day": (
        "Date,00:00,06:00,12:00,18:00\n2024-01-01,1,2,3,4\n2024-01-02,5,6,7,8\n",
        ("6h", {"value": ("2024-01-01T00:00:00", [1, 2, 3, 4, 5, 6, 7, 8])}),
    ),
    "a year, month, day and clock, at one place": (
        "Lat,Year,Month,Day,Time,Rain\n60.1,2024,1,1,23:00,0.5\n60.1,2024,1,2,00:00,T\n60.1,2024,1,2,01:00,2\n",
        ("h", {"Rain": ("2024-01-01T23:00:00", [0.5, 0, 2])}),
    ),
    "a year and a month without a header": (
        "".join(f"2024;{month:02};{month}.5\n" for month in range(1, 7)),
        ("MS", {"column 3": ("2024-01-01", [1.5, 2.5, 3.5, 4.5, 5.5, 6.5])}),
    ),
    "a thirteenth month for the year's total": (
        "YYYYMM,Use\n202112,1\n202113,9\n" + "".join(f"2022{month:02},{month}\n" for month in range(1, 14)),
        ("MS", {"Use": ("2021-12-01", [1, *range(1, 13)])}),
    ),
    "compact dates under an unknown name, and a code for them": (
        "POSTE;AAAAMMJJ;CLE;TN\n" + "".join(f"Paris;202401{day};2024000{day};{day}\n" for day in range(10, 22)),
        ("D", {"TN": ("2024-01-10", list(range(10, 22)))}),
    ),
    "unnamed columns of year and quarter": (
        ";;BIP\n2023;3. Quartal;1\n2023;4. Quartal;2\n2024;1. Quartal;3\n",
        ("QS-JAN", {"BIP": ("2023-07-01", [1, 2, 3])}),
    ),
    "a quarter between the year and the month": (
        "Year,Quarter,Month,Day,Sales\n2024,Qtr 1,March,31,1\n2024,Qtr 2,April,1,2\n",
        ("D", {"Sales": ("2024-03-31", [1, 2])}),
    ),
    "quarters in Roman numerals": (
        "Jahr;Quartal;BIP\n2023;III;1\n2023;IV;2\n2024*;I;3\n",
        ("QS-JAN", {"BIP": ("2023-07-01", [1, 2, 3])}),
    ),
    "ids that look like amounts": (
        "Date;D1;Value\n" + "".join(f"2024-0{m};{code};{m}.5\n" for m in (1, 2) for code in ("EUR1", "USD1")),
        ("MS", {"EUR1": ("2024-01-01", [1.5, 2.5]), "USD1": ("2024-01-01", [1.5, 2.5])}),
    ),
    "a summary beside the table, and zeros below it": (
        "Date,Sales,,,\n2024-01-01,5,,Best,7\n2024-01-02,6,,,\n2024-01-03,7,,,\n,0,,,\n",
        ("D", {"Sales": ("2024-01-01", [5, 6, 7])}),
    ),
    "a total of distinct visitors": (
        "Day,Users\n" + "".join(f"2024-01-0{day},5\n" for day in range(1, 7)) + ",21\n",
        ("D", {"Users": ("2024-01-01", [5] * 6)}),
    ),
    "no name above the years": (
        "     JAN FEB MAR APR\n2024   1   2   3   4\n",
        ("MS", {"value": ("2024-01-01", [1, 2, 3, 4])}),
    ),
    "day numbers beside a series named by a number": (
        "date,007,North\n45292,1,2\n45293,3,4\n45294,5,6\n",
        ("D", {"007": ("2024-01-01", [1, 3, 5]), "North": ("2024-01-01", [2, 4, 6])}),
    ),
    "amounts whose names sound like ids and notes": (
        "Date,Store 1,Kansas City,Notes,Line 2\n"
        + "".join(f"2024-01-0{d},{d // 2},{d},{d}.5,1.{d}\n" for d in (1, 2, 3, 4)),
        (
            "D",
            {"Store 1": ("2024-01-01", [0, 1, 1, 2]), "Kansas City": ("2024-01-01", [1, 2, 3, 4])}
            | {"Notes": ("2024-01-01", [1.5, 2.5, 3.5, 4.5]), "Line 2": ("2024-01-01", [1.1, 1.2, 1.3, 1.4])},
        ),
    ),
    "countries by two letters": (
        "Date,DK,FI,NO,SE\n2024-01-01,1,1,1,1\n2024-01-02,2,2,2,2\n",
        ("D", dict.fromkeys(["DK", "FI", "NO", "SE"], ("2024-01-01", [1, 2]))),
    ),
    "footnotes on years and values": (
        "Area,2021,2022*,2023 1)\nNorth,1¹),2 (3),3 [r]\n",
        ("YS-JAN", {"North": ("2021-01-01", [1, 2, 3])}),
    ),
    "a column for each quarter": (
        "Year,Qtr1,2nd quarter,3. Quartal,Q4\n2023,1,2,3,4\n",
        ("QS-JAN", {"value": ("2023-01-01", [1, 2, 3, 4])}),
    ),
    "a column for each month, by number": (
        "Year,{0}\n2023,{0}\n".format(",".join(map(str, range(1, 13)))),
        ("MS", {"value": ("2023-01-01", list(range(1, 13)))}),
    ),
    "a clock without its colon": (
        "Date,Time,kW\n2024-01-01,2330,1\n2024-01-02,0,2\n2024-01-02,30,3\n2024-01-02,100,4\n",
        ("30min", {"kW": ("2024-01-01T23:30:00", [1, 2, 3, 4])}),
    ),
    "each line in one cell": (
        '"date,sales"\n"2024-01-01,5"\n"2024-01-02,6"\n',
        ("D", {"sales": ("2024-01-01", [5, 6])}),
    ),
    "quoted fields after spaces": (
        'shop, date, sales\n"A, east", "2024-01-01", "1,200.5"\n"A, east", "2024-01-02", "900"\n',
        ("D", {"A, east": ("2024-01-01", [1200.5, 900])}),
    ),
}


@pytest.mark.parametrize("kind", FILES)
def test_a_layout_gives_its_series(read, summary, kind):
    text, expected = FILES[kind]
    assert summary(read(text)) == expected


def test_the_report_names_every_row_and_column_left_out(read):
    upload = read(
        """
        Sales report

        date,shop,currency,empty,sales
        2024-01-01,A,EUR,,1
        2024-01-02,A,EUR,,2

        2024-01-04,A,EUR,,4
        Total,,,,7
        Source: the till
        """
    )
    report = upload.report
    assert {item.what: item.reason for item in report.left_out} == {
        "line 1": "above the header",
        "line 6": "empty",
        "line 8": "totals",
        "line 9": "below the table",
        "column 'currency'": "the same in every row",
        "column 'empty'": "no values",
    }
    assert (report.time, report.id, report.target) == (["date"], ["shop"], ["sales"])
    assert (report.first, report.last, report.values, report.gaps) == ("2024-01-01", "2024-01-04", 3, 1)


QUOTES = "Date,Open,High,Low,Close,Volume\n2024-01-02,1,3,1,2,1.5K\n2024-01-03,2,4,2,3,2M\n"


@pytest.mark.parametrize(
    ("text", "choices"),
    [
        (QUOTES, ["Open", "High", "Low", "Close", "Volume"]),
        ("date,sales,price\n2024-01-01,1,2.5\n2024-01-02,3,2.4\n", ["sales", "price"]),
        ("shop,date,units,revenue\nA,2024-01-01,1,5\nA,2024-01-02,3,15\n", ["units", "revenue"]),
    ],
)
def test_several_candidates_for_the_target_are_offered(refusal, text, choices):
    assert refusal(text).facts == {"option": "target", "choices": choices}


def test_the_other_numbers_become_covariates(read):
    upload = read(QUOTES, target="close", ignore="High,Low")
    assert upload.report.covariates == {"Open": "number", "Volume": "number"}
    assert upload.cells.tolist() == [[2, 1, 1500], [3, 2, 2e6]]


def test_naming_the_covariates_leaves_the_target(read):
    assert read("date,sales,price\n2024-01-01,1,2.5\n2024-01-02,3,2.4\n", covariates="price").ids == ["sales"]


def test_every_measure_can_be_a_target(read, summary):
    upload = read("site,date,temp,rh\nA,2024-01-01,1,50\nA,2024-01-02,2,60\nB,2024-01-02,3,70\n", target="*")
    assert summary(upload)[1] == {
        "A/temp": ("2024-01-01", [1, 2]),
        "A/rh": ("2024-01-01", [50, 60]),
        "B/temp": ("2024-01-02", [3]),
        "B/rh": ("2024-01-02", [70]),
    }
    assert upload.keys == {"site": ["A", "A", "B", "B"]}


def test_orders_are_not_split_by_customer(read):
    rows = "".join(f"2024-01-0{1 + n // 6} 1{n % 6}:00,c{n % 3},{'AB'[n % 2]},1\n" for n in range(24))
    assert read(f"Created,Customer ID,sku,Amount\n{rows}", freq="D", aggregate="sum").ids == ["A", "B"]


def test_a_second_table_beside_the_first_does_not_take_its_times(read):
    text = "Date,Gold,,Date,Oil\n2024-01-01,1,,2024-01-03,5\n2024-01-02,2,,2024-01-04,6\n"
    assert read(text).ids == ["Gold"]


def test_the_months_of_a_fiscal_year_are_not_put_into_one_calendar_year(refusal):
    assert "fiscal year" in str(refusal(f"Year,{','.join(MONTHS[3:] + MONTHS[:3])}\n2023{',1' * 12}\n"))


def test_a_note_that_differs_does_not_turn_a_conflict_into_two_series(refusal):
    rows = "".join(f"2024-01-{day:02},{day},sunny\n" for day in range(1, 20))
    assert "two values for 2024-01-07" in str(refusal(f"date,sales,weather\n{rows}2024-01-07,99,rain\n"))


def test_ids_that_look_the_same_are_one_series(read):
    assert read("shop,ds,y\nCafé 1,2024-01-01,1\nCafe\u0301\u00a01 ,2024-01-02,2\n").ids == ["Café 1"]


def test_a_short_row_is_reported(read):
    assert "line 3" in read("ds,y,price\n2024-01-01,1,2\n2024-01-02,2\n2024-01-03,1,2\n").report.notes[0]


def test_a_covariate_of_a_few_mixed_codes_is_a_category(read):
    upload = read("ds,y,holiday\n2024-01-01,1,a\n2024-01-02,2,0\n2024-01-03,1,0\n")
    assert upload.schema.columns[0].categories == ("0", "a")


def test_an_exact_repeat_is_dropped_and_reported(read, summary):
    upload = read("date,sales\n2024-01-01,1\n2024-01-02,2\n2024-01-02,2\n")
    assert summary(upload)[1] == {"sales": ("2024-01-01", [1, 2])}
    assert [item.reason for item in upload.report.left_out] == ["exact repeats"]


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("2024-02-30,5", "'2024-02-30' is not a time"),
        ("soon,5", "'soon' is not a time"),
        (",5", "'' is not a time"),
        ("2024-01-03,1,234", "beyond the header's 2 fields"),
        ("2024-01-03,five", "'five' is not a number"),
        ("2024-01-03,1e999", "infinite"),
        ("2204-01-03,5", "far from the other times"),
        ('2024-01-03,"5', "never closed"),
    ],
)
@pytest.mark.parametrize("place", [2, 6])
def test_a_bad_row_is_named_by_its_line(refusal, row, words, place):
    rows = [f"2024-01-{day},{day}" for day in range(10, 20)]
    error = refusal("\n".join(["Title", "", "date,sales", *rows[:place], row, *rows[place:], ""]))
    assert words in str(error)
    assert error.facts["line"] == place + 4


@pytest.mark.parametrize("edge", ["{bad}\n{good}", "{good}{bad}", "{good}\n{bad}\n"])
@pytest.mark.parametrize(
    ("shop", "bad"),
    [
        *(("", bad) for bad in ("2024-13-01,5", ",5", "2024-01-2x,5", "soon,5")),
        *(("Annual pass,", bad) for bad in ("b,soon,1", "Max,soon,1", "Annual pass,,5", "Annual pass,soon,five")),
    ],
)
def test_a_bad_first_or_last_row_is_not_taken_for_a_heading_or_a_note(refusal, shop, bad, edge):
    good = "".join(f"{shop}2024-01-{day},{day}\n" for day in range(13, 20))
    assert "is not a time" in str(refusal("shop," * bool(shop) + "date,sales\n" + edge.format(good=good, bad=bad)))


def test_a_file_with_the_canonical_names_keeps_its_covariates(read):
    upload = read("unique_id,ds,y,promo,size\na,2024-01-01,1,,M\na,2024-01-02,2,,F\n")
    assert upload.report.covariates == {"promo": "number", "size": "category"}


def test_a_bad_cell_of_a_period_column_is_named_by_that_column(refusal):
    error = refusal("geo,2020,2021,2022\nAT,1,2,3\nBE,4,five,6\n")
    assert error.facts == {"line": 3, "column": "2021", "value": "five"}


def test_a_store_stays_the_id_while_it_is_alone_in_its_region(read):
    rows = "".join(f"{store},2024-01-0{day},{day}\n" for store in ("1,North", "2,West") for day in range(1, 6))
    assert read("store,region,ds,y\n" + rows).ids == ["1", "2"]


@pytest.mark.parametrize("seed", range(60))
def test_values_that_look_like_periods_do_not_make_their_row_the_header(read, summary, seed):
    """The last row of data has a row of numbers below it, as the header of a column for each period has."""
    draw = random.Random(seed)
    name, times, first = draw.choice(
        [
            ("date", [f"2024-01-{day}" for day in range(14, 20)], "2024-01-14"),
            ("month", [f"{month} 2024" for month in MONTHS[:6]], "2024-01-01"),
            ("year", [str(year) for year in range(2011, 2017)], "2011-01-01"),
        ]
    )
    times, measures = times[: draw.randint(2, 6)], ["sales", "cost", "tax"][: draw.randint(1, 3)]
    stores = draw.choice([["North", "South"], [None]])
    like_periods = draw.choice([["1809.0", "1900.1", "2001.0"], ["2018", "2019", "2020"], ["30001", "30002", "30003"]])
    rows = [[store, time, *(str(draw.randint(5, 3000)) for _ in measures)] for store in stores for time in times]
    rows[-1][2:] = like_periods[: len(measures)]
    sums = [str(sum(float(row[column]) for row in rows)) for column in range(2, 2 + len(measures))]
    total = ["Total", "", *sums] if stores[0] else [None, draw.choice(["Total", ""]), *sums]
    lines = [[stores[0] and "store", name, *measures], *rows, *[[]] * draw.randint(0, 1), total]
    upload = read("\n".join(",".join(cell for cell in line if cell is not None) for line in lines), target="sales")
    expected = {store or "sales": (first, [float(row[2]) for row in rows if row[0] == store]) for store in stores}
    assert summary(upload)[1] == expected
    assert [item.reason for item in upload.report.left_out] == ["totals"]


def test_a_single_row_above_its_total_is_no_header(read, summary):
    upload = read("store,date,sales,price\nNorth,2024-01-18,1809.0,2.5\nTotal,,1809.0,2.5\n", target="sales")
    assert list(summary(upload)[1].values()) == [("2024-01-18", [1809])]


@pytest.mark.parametrize("above", ["Updated,2024-05-01", "Column,1,2,3", "From,2019,,", "Year,2023,2023,2023"])
def test_times_or_numbers_above_a_header_of_periods_leave_it_the_header(read, summary, above):
    upload = read(f"{above}\ngeo,2020,2021,2022\nAT,1,2,3\nBE,4,5,6\n")
    assert summary(upload)[1] == {"AT": ("2020-01-01", [1, 2, 3]), "BE": ("2020-01-01", [4, 5, 6])}
