# Will a driver qualify in the top three within a month? graft train examples/f1.yaml dataset.path=FOLDER
# The folder has Ergast's Formula 1 tables as they are, and the labels of RelBench (Robinson et al. 2024).
# Only the races have dates, and the rows that name one take its date.
dataset:
  path: f1
  vertices:
    driver: {file: drivers.csv, id: driverId, features: [dob, nationality]}
    constructor: {file: constructors.csv, id: constructorId, features: [nationality]}
    circuit: {file: circuits.csv, id: circuitId, features: [country, lat, lng, alt]}
    race: {file: races.csv, id: raceId, time: date, features: [round]}
    result: {file: results.csv, id: resultId, ignore: [positionText, time, fastestLapTime]}
    qualifying: {file: qualifying.csv, id: qualifyId, features: [position]}
    standing: {file: driver_standings.csv, id: driverStandingsId, features: [points, position, wins]}
    team_result: {file: constructor_results.csv, id: constructorResultsId, features: [points]}
    team_standing: {file: constructor_standings.csv, id: constructorStandingsId, features: [points, position, wins]}
  relations:
    at: {source: race, target: circuit}
    result_in: {source: result, target: race}
    result_of: {source: result, target: driver}
    result_for: {source: result, target: constructor}
    qualifying_in: {source: qualifying, target: race}
    qualifying_of: {source: qualifying, target: driver}
    qualifying_for: {source: qualifying, target: constructor}
    standing_after: {source: standing, target: race}
    standing_of: {source: standing, target: driver}
    team_result_in: {source: team_result, target: race}
    team_result_of: {source: team_result, target: constructor}
    team_standing_after: {source: team_standing, target: race}
    team_standing_of: {source: team_standing, target: constructor}
  labels: {file: task-driver-top3.csv, vertex: {driver: driverId}, time: date, label: label, split: split}
output: ../runs/f1
